"""The method of an experiment in a paragraph, made from its spec, for an author to adapt."""

from collections.abc import Iterator

from nldacli.errors import counted
from nldacli.models.boosters import handles_gaps
from nldacli.models.options import CUTOFF_OPTIONS
from nldacli.report.prose.summary import case_line, part_weights
from nldacli.report.tables.data import missing_or_new
from nldacli.report.tables.details import follow_up_words
from nldacli.report.tables.intervals import Intervals, has_groups
from nldacli.report.tables.sheets import Sheet, joined
from nldacli.results.predictions import read_populations
from nldacli.results.reading import Results
from nldacli.selection.answer import MAY_BE_CHANCE, STANDS_IN
from nldacli.selection.methods.table import METHODS

_MOST_MODELS_DESCRIBED = 8
_BELOW_A_LIMIT = {"limit": "that limit", "sqrt2": "that limit over √2", "half": "half of that limit", "zero": "0"}
_CHOICES_OF_WIDTH = {
    "holdout-wilks": "Wilks's test of each unit on inner held-out rows",
    "wilks": "Wilks's test of each unit on the training rows",
    "r-curve": "the knee of the R curve",
}
_PRUNINGS = {"obd": "optimal brain damage", "obs": "optimal brain surgeon"}


def method_sheet(results: Results) -> Sheet:
    parts = (_rows, _sample_size, _models, _selection, _validation, _decisions, _statistics, _subgroups)
    software = f"The software was nlda {results.manifest['versions']['nldacli']}."
    return Sheet.prose(
        "method", "", [" ".join([*(text for part in parts for text in part(results) if text), software])]
    )


def _rows(results: Results) -> Iterator[str]:
    facts, keys = results.data, results.manifest["spec"]["data"]
    outcome = joined(facts["target"])
    if results.outcome.horizons:
        time, event = facts["target"]
        outcome = f"the time ({time}) to an event ({event}), which was censored on the right, with "
        outcome += f"{follow_up_words(results)}. Risks were judged at {joined(results.outcome.event_names(()))}"
    if results.classes:
        outcome += f", with {len(results.classes)} classes"
    if results.outcome.is_ordered:
        outcome += f" in the order {' < '.join(results.classes)}"
    if results.positive is not None:
        outcome += f", of which '{results.positive}' was the positive one"
    inputs = counted(len(facts["inputs"]), "input")
    yield f"We analysed {counted(facts['rows'], 'row')} of {facts['name']}, with {inputs}."
    if cases := case_line(results, in_past=True):
        yield cases
    yield f"The outcome was {outcome}."
    if keys.get("weight"):
        yield f"Rows were weighted by {keys['weight']}."
    if keys.get("missing"):
        yield f"A cell that held {' or '.join(map(str, keys['missing']))} was taken as missing."
    if keys.get("detection_limit"):
        yield f"A value below a detection limit was taken as {_BELOW_A_LIMIT[keys['detection_limit']]}."
    if facts["incomplete_rows"]:
        yield (
            f"Inputs were {missing_or_new(results)} in {counted(facts['incomplete_rows'], 'row')}, and these were "
            "kept: a missing number was replaced by the median of the training rows, with an indicator if those had "
            "gaps too, and a missing category by the shares of its levels."
        )
        if own := [entry["name"] for entry in results.manifest["spec"]["models"] if handles_gaps(entry)]:
            yield f"These models were instead given the gaps, to handle in their own ways: {', '.join(own)}."


def _sample_size(results: Results) -> Iterator[str]:
    if criteria := results.table("sample_size"):
        row = max(criteria, key=lambda row: row["needed"])
        source = f"that of {row['model']} on held-out rows" if row["model"] else "taken as 15 % of the most it can be"
        had = row["cases"] if row["cases"] == row["rows"] else f"{row['rows']} rows in {row['cases']} groups"
        yield (
            f"For a regression with {counted(row['parameters'], 'parameter')} and a Cox–Snell R² of {row['r2']:.2g} "
            f"({source}), the criteria of Riley and others (2020) ask for {row['needed']} subjects, and training had "
            f"{had}. Models with curves or interactions need more."
        )


def _models(results: Results) -> Iterator[str]:
    entries, described = results.manifest["spec"]["models"], []
    if results.selection:
        entries = [entry for entry in entries if entry["name"] == results.selection.get("model")] or entries
    for entry in entries[:_MOST_MODELS_DESCRIBED]:
        given = {key: value for key, value in entry.items() if key not in ("name", "kind", *CUTOFF_OPTIONS)}
        options = "".join(f", {key}: {value}" for key, value in given.items())
        kind = results.kind(entry["name"])
        description = kind.description if kind else "a model"
        if results.outcome.is_ordered and entry.get("kind") == "logistic":
            description = f"proportional-odds {description}"
        described.append(f"{description} ({entry['name']}{options})")
    if more := entries[_MOST_MODELS_DESCRIBED:]:
        described.append(f"{len(more)} more, which manifest.json lists")
    if results.split == "external":
        yield f"We applied {described[0]}, as saved in {results.manifest['model_file']}, with no refitting."
        for update in results.manifest.get("updates", ()):
            yield f"It had been updated from {update['parent']}. {' '.join(update['account'])}"
    elif (results.manifest.get("choice") or {}).get("is_line") and results.selection:
        yield f"We fitted {described[0]} on all inputs (full), and a linear model on the selected ones (selected)."
    elif results.selection:
        yield f"We fitted {described[0]} on all inputs (full) and on the selected ones (selected)."
    else:
        yield f"We fitted {joined(described, ';')}."
    for model, rows in results.table_by("coefficients", "model").items():
        if method := rows[-1]["method"]:
            yield f"The model '{model}' was fitted by maximum likelihood, with a missing category as a level."
            yield f"Its intervals were by {method}."
        else:
            yield f"The model '{model}' had a ridge penalty."
    if parts := part_weights(results):
        yield f"The model '{parts[0]}' combined its {joined(list(parts[1]))} parts, weighted on inner held-out rows."


def _selection(results: Results) -> Iterator[str]:
    if not (options := results.selection or results.manifest["spec"].get("repeated_selection")):
        return
    choice = results.manifest.get("choice") or {}
    if options.get("size"):
        including = f", including {joined(options['keep'])}," if options["keep"] else ""
        yield (
            f"A signature of {counted(options['size'], 'input')}{including} was chosen by a stepwise search, in which "
            "each effect was shrunk by how little it stood out from noise."
        )
        if choice.get("is_line"):
            yield "Its model was linear, with those effects, scaled on inner folds that repeated the choice."
        if results.selection:
            yield "An input's stability is the share of random halves of the cases that chose it."
    if method := METHODS.get(options["inputs"]):
        covariates = options["keep"] if options["inputs"] == "marginal" else ()
        allowing = f", allowing for {joined(covariates)}" if covariates else ""
        yield f"Each input was judged by {method.description}{allowing}."
        if any(row.get("cluster") for row in results.table("survival")):
            yield "Inputs of one cluster were tested together."
        if options.get("fdr"):
            yield (
                f"Inputs were kept at a false discovery rate of {options['fdr']:g}, by the procedure of Benjamini and "
                "Hochberg."
            )
        elif method.is_stepwise:
            yield f"The weakest were dropped step by step, until the rest had p ≤ {options['alpha']:g}."
        else:
            yield f"Inputs were kept at p ≤ {options['alpha']:g}, with no adjustment for their number."
        if any(row["verdict"] == STANDS_IN for row in results.table("verdicts")):
            yield "So were those that were needed once the inputs that overlapped them had been dropped."
        if any(row["verdict"] == MAY_BE_CHANCE for row in results.table("verdicts")):
            yield (
                "An input was reported as a finding only if its q-value, by Benjamini and Hochberg, was also at most "
                f"{options['alpha']:g}."
            )
        if options["keep"]:
            yield f"We kept {joined(options['keep'])} regardless."
        source = "is the most typical of the repeats" if method.is_stepwise else "is from all training rows"
        if results.selection:
            yield f"The reported choice of inputs {source}."
        elif choice:
            yield f"The saved models use the {counted(len(choice['inputs']), 'input')} chosen on all training rows."
    if choice.get("hidden") and choice["sets_width"] and options["units"] in _CHOICES_OF_WIDTH:
        yield f"The network's width was chosen by {_CHOICES_OF_WIDTH[options['units']]}."
    if options["weights"] in _PRUNINGS:
        yield f"Single weights were then removed by {_PRUNINGS[options['weights']]} (pruned)."
    yield "To estimate performance, the selection was made anew within the training rows of each split."


def _validation(results: Results) -> Iterator[str]:
    settings, keys = results.evaluation, results.manifest["spec"]["data"]
    split, strata = results.split, "class" if results.classes else "event" if results.outcome.horizons else ""
    stratified = strata and f", stratified by {strata}"
    if split == "external":
        return
    if split == "train":
        yield "The models were tested on their own training rows, so the figures are apparent performance."
        return
    order = f"the column {keys['time']}" if keys.get("time") else "time"
    windows = f"{'one of ' if results.tests_one_fold else ''}{settings['folds']} consecutive windows"
    one_fold = "one fold of " if results.tests_one_fold else ""
    design = {
        "cv": f"{one_fold}{settings['folds']}-fold cross-validation{stratified}",
        "holdout": f"{100 * settings['test_share']:g} % of the rows, held out at random{stratified}",
        "test": "test rows that were set apart beforehand",
        "time": f"{windows} of {order}, each predicted from earlier rows only",
    }[split]
    yield f"Performance was estimated on {design}."
    if settings["repeats"] > 1:
        what = "splits" if split in ("cv", "holdout") or (split == "time" and results.tests_one_fold) else "seeds"
        yield f"This was repeated with {settings['repeats']} {what}, and figures are means over the repeats."
    keeps_groups = bool(keys.get("group")) if split == "time" else has_groups(results)
    if split != "test" and keeps_groups:
        unnamed = results.wording("rows of a case", "The rows of a case")
        group = f"Rows with the same {keys['group']}" if keys.get("group") else unnamed
        yield f"{group} were kept on one side of every split."
    yield "Preprocessing and every tuned setting were fitted within the training rows of each split."
    yield "The saved models were then fitted on all training rows."


def _decisions(results: Results) -> Iterator[str]:
    if not results.outcome.has_classes:
        return
    if results.split != "external":
        yield "Classes were not resampled to balance them."
    intervals = Intervals(results)
    goals: dict[tuple[str, float], list[str]] = {}
    for model in intervals.models:
        if goal := intervals.cutoff_goal(model):
            goals.setdefault((goal, results.options(model)[goal]), []).append(model)
    for (goal, value), models in goals.items():
        aim = "find {} of the positive rows" if goal == "sensitivity" else "flag {} of all rows"
        cutoff = f"a cut-off chosen to {aim.format(f'{100 * value:g} %')}, on inner held-out predictions"
        cutoff = f"a probability of {value:g}" if goal == "threshold" else cutoff
        yield f"For {joined(models)}, a row was called positive above {cutoff}."
    has_cutoffs = any(threshold > 0 for threshold in results.thresholds.values())
    if has_cutoffs and len(intervals.models) > sum(map(len, goals.values())):
        which = "The other cut-offs" if goals else "Cut-offs"
        yield f"{which} followed from each model's decision rule, and were not tuned on the tested rows."


def _subgroups(results: Results) -> Iterator[str]:
    if columns := list(results.table_by("subgroups", "column")):
        yield f"The same figures were computed in each level of {joined(columns)}, with missing values as a level."
    for column in results.table_by("heterogeneity", "column"):
        yield (
            f"Across {column} they were combined by a random-effects model, on the logit scale for shares and the log "
            "scale for ratios and losses, with Paule and Mandel's estimator and t intervals."
        )


def _statistics(results: Results) -> Iterator[str]:
    split = results.split
    names = [metric.name for metric in results.outcome.metrics]
    if split in ("cv", "time") and not results.outcome.events:
        yield "Figures were computed from the pooled held-out predictions."
    elif split in ("cv", "time"):
        yield results.wording(
            "figures of folds",
            "The ROC, precision-recall and calibration curves, their areas, the calibration slope and any balanced "
            "accuracy compared rows of one fold only, and were combined over the folds. Other figures pooled the "
            "held-out predictions.",
        )
    if populations := read_populations(results):
        yield f"For {joined(list(populations))}, the tested rows were weighted to the classes' shares in priors."
    if results.outcome.metrics_sentence:
        yield results.outcome.metrics_sentence
    if "calibration_intercept" in names:
        yield results.wording("intercept in method", "The intercept was fitted with the slope held at 1.")
    if results.positive is not None:
        yield "Decision curves show the net benefit."
    methods = (
        "DeLong's method for the ROC curve's area, Wilson's for proportions, and otherwise "
        if "roc_auc" in names and not results.outcome.horizons
        else ""
    )
    units = ", with the cases as the independent units and a t distribution" if has_groups(results) else ""
    yield f"The 95 % intervals use {methods}the delta method{units}."
    if any("shared training rows" in row["method"] for row in results.table("intervals")):
        yield (
            "Since the splits train on each other's test rows, the variances of figures of skill and of differences "
            "were raised, by a factor of up to 2 near chance."
        )
    if len(results.models) > 1:
        rule = results.wording("one rule in method", ", and under one decision rule") if results.classes else ""
        yield f"Models were compared by paired differences on the same rows{rule}, without adjustment for multiplicity."
