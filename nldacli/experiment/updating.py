"""The work of `nlda update`: find the new cases, adjust a saved model and judge it on them, and write the new file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from nldacli.data.cases.overlap import NoNewRowsError, SeenRows, lasting_hashes
from nldacli.data.dataset import Dataset
from nldacli.data.source import DataSource
from nldacli.errors import InputError, TrainingError, counted
from nldacli.evidence.comparison import Answers, BeforeAndAfter, Comparison, Population
from nldacli.evidence.sampling import FEWEST_GROUPS
from nldacli.experiment.adjusting import KEYS, Planner
from nldacli.experiment.new_cases import find_cases_of, known_rows, new_cases_of, write_seen_rows
from nldacli.experiment.runs import truth_of
from nldacli.experiment.shifts import summarise_answers
from nldacli.experiment.spec.document import Document
from nldacli.models.archive import SavedModel, model_bytes
from nldacli.models.decisions import priors_by_position
from nldacli.models.interface import Sample
from nldacli.models.provenance import Update
from nldacli.models.steps import Recalibration, prior_ratios
from nldacli.models.updating import Adjusted, Adjustment, is_flattened
from nldacli.results.replacing import digest_of, write_output
from nldacli.targets.interface import USUAL_LEVEL

_FOLDS = 5
# An update keeps the order of the rows. Within its small folds, these would only differ from evaluate's by chance.
_OF_ORDER = ("roc_auc", "average_precision", "concordance")


class Request(NamedTuple):
    model: Path
    table: Path
    given: DataSource  # how to read the table
    recalibrates: bool
    settings: Document  # some of KEYS; None takes one away


@dataclass(frozen=True)
class Updating:
    request: Request
    saved: SavedModel
    whole: Dataset  # the table
    data: Dataset | None  # its new cases, if it has any
    seen: tuple[SeenRows, ...]  # all that the new model will have seen
    changes: Mapping[str, Any]  # with those of an earlier update on the same rows
    adjustment: Adjustment
    population: Population | None  # that the rows are weighted to
    notices: tuple[str, ...]

    @classmethod
    def plan(cls, request: Request, saved: SavedModel) -> Self:
        """Read and check everything, and write nothing."""
        settings = request.settings.content
        if settings and not saved.outcome.has_classes:
            raise InputError(
                f"The target is {saved.outcome.noun}, so there is no class to decide on. Remove "
                f"{next(iter(settings))}; --recalibrate is the update that this model takes."
            )
        table = find_cases_of(request.table, saved, request.given)
        whole, source = table.data, table.source
        hashes, notices = lasting_hashes(whole.inputs), []
        start, changes = _as_saved(saved), {"recalibrate": request.recalibrates, **settings}
        known = known_rows(request.model, saved, hashes)
        seen = (*known.records.values(), SeenRows.of(whole))
        if saved.updates and (last := saved.updates[-1]).is_of(hashes) and saved.outcome.has_classes:
            notices.append("The last update read these same rows, so both are made, and judged, as one.")
            steps = saved.predictor.steps[: last.steps_before]
            start = Adjusted(replace(saved.predictor, steps=steps, decision=last.decision_before), last.shares_before)
            changes = {**last.changes, **changes, "recalibrate": request.recalibrates or last.changes["recalibrate"]}
            earlier = tuple(update for update in saved.updates if not update.is_of(hashes))
            known = known_rows(request.model, replace(saved, updates=earlier), hashes)
        data, lack = whole, None
        if not source.independent:
            notices += known.notices
            try:
                data = new_cases_of(table, known.records)
            except NoNewRowsError as error:
                lack = error
        if data.cases.units is not None and data.cases.count(np.arange(len(data.inputs))) < FEWEST_GROUPS:
            notices.append(
                f"There are fewer than {FEWEST_GROUPS} cases, so each row is taken for one. The figures hold for more "
                "rows like these, such as those of the same site, and for no others."
            )
            data = replace(data, cases=replace(data.cases, groups=None, blocks=None, noun="a row"))
        adjustment, population = Planner(saved, data, start, changes, notices).plan(request.settings)
        if lack is not None:
            if adjustment.needs_outcomes:
                raise InputError(
                    f"{request.table.name}: this update is fitted to new cases, and no row is one: {lack.reasons}. "
                    "Give other rows or, if these are other cases after all, set data.independent=true."
                )
            notices.append(f"There are no figures, since no row is a new case: {lack.reasons}.")
        new = data if lack is None else None
        notices += [] if new is None else new.outcome.doubts(new.target)
        return cls(request, saved, whole, new, seen, changes, adjustment, population, (*data.notices, *notices))

    def carry_out(self, output: Path) -> tuple[Update, BeforeAndAfter | None, list[str]]:
        """Write the new model. Also returns the notes to show to the user."""
        data, start, saved = self.data or self.whole, self.adjustment.start, self.saved
        x = start.predictor.encoder.encode(data.inputs)
        if not np.isfinite(start.predictor.scores(x)).all():
            raise InputError(f"{self.request.table}: the model's outputs are not finite. Look for extreme inputs.")
        sample = Sample(x, data.target, data.outcome, data.weights, data.cases.units)
        try:
            adjusted = self.adjustment.fit(sample)
            figures = None if self.data is None else self._figures(sample, data)
        except TrainingError:
            raise InputError(f"{self.request.table} has too few cases to judge this update on. Add rows.") from None
        options = self.adjustment.options.model_dump(mode="json")
        changes = {key: options.get(key, value) for key, value in self.changes.items()}
        hashes, model = lasting_hashes(self.whole.inputs), self.request.model
        update = Update(
            count=len(hashes),
            checksum=int(hashes.sum()),
            table=self.request.table.name,
            parent=model.name,
            parent_sha256=digest_of(model.resolve()),
            new_rows=0 if self.data is None else len(data.inputs),
            changes=changes,
            account=tuple(self._account(adjusted, data)),
            steps_before=len(start.predictor.steps),
            decision_before=start.predictor.decision,
            shares_before=start.shares,
        )
        if self.data is not None:
            answers = summarise_answers(saved, adjusted.predictor.predict(data.inputs), data.cases)
        elif "priors" not in self.changes:  # the probabilities are as they were
            answers = tuple(each for each in saved.answers if each.deciles is not None)
        else:
            answers = ()
        new = replace(self._described(adjusted), answers=answers, updates=(*saved.updates, update))
        notes = write_seen_rows(output, self.seen)  # first, so that the model is never there without them
        return update, figures, notes + write_output(output, {output.name: model_bytes(new)})

    def _figures(self, sample: Sample, data: Dataset) -> BeforeAndAfter:
        adjustment, folds = self.adjustment, np.zeros(len(sample.x), int)
        if adjustment.needs_outcomes:
            folds = sample.folds(sample.possible_folds(_FOLDS), np.random.default_rng(0))
        if (folds < 0).all():
            raise TrainingError
        models: dict[str, dict[tuple[int, int], Answers]] = {"before": {}, "after": {}}
        for fold in np.unique(folds[folds >= 0]).tolist():
            rows, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            after = adjustment.fit(sample.subset(others) if adjustment.needs_outcomes else sample)
            for name, (predictor, *_) in ("before", adjustment.start), ("after", after):
                models[name][0, fold] = Answers(rows, *predictor.predict(data.inputs, rows, USUAL_LEVEL))
        populations = {} if self.population is None else dict.fromkeys(models, self.population)
        comparison, outcome = Comparison(truth_of(data), models, populations), data.outcome
        shown, events = (None, *outcome.main_events(data.positive)), outcome.event_names(data.classes or ())
        intervals: list[dict[str, Any]] = [
            {"model": model, "metric": metric, "event": "" if label in (None, data.positive) else events[label]}
            | interval._asdict()
            for model in models
            for (metric, label), interval in comparison.assessment(model).intervals.items()
            if label in shown and metric not in (*_OF_ORDER, "observed_risk")
        ]
        differences = comparison.differences("after", "before")
        metric = next(name for name in outcome.leading_metrics if (name, None) in differences)
        change = {"metric": metric, **differences[metric, None]._asdict()}
        return BeforeAndAfter(
            intervals, change, int(np.count_nonzero(folds >= 0)), adjustment.needs_outcomes, bool(populations)
        )

    def _account(self, adjusted: Adjusted, data: Dataset) -> Iterator[str]:
        adjustment, old, new = self.adjustment, self.adjustment.start.predictor, adjusted.predictor
        rows = f"{counted(len(data.inputs), 'row')} of {self.request.table.name}"
        for step in new.steps[len(old.steps) :]:
            if isinstance(step, Recalibration):
                line = _line_in_words(step, data, adjustment.recalibration == "line")
                yield f"It was recalibrated on {rows}: {line}."
                if is_flattened(step):
                    yield "Its answers said nothing of those rows, and are now almost constant. Train it anew."
        if priors := adjustment.options.priors if adjustment.shifts_priors else None:
            shares = priors_by_position(priors, adjustment.classes)
            listed = ", ".join(
                f"{share:.3g} for '{name}'" for name, share in zip(adjustment.classes, shares, strict=True)
            )
            yield f"Its probabilities were moved to the priors {listed}."
        elif adjustment.shifts_priors:
            yield "Its priors were taken away."
        if old.decision is None or new.decision is None:
            return
        if new.decision.costs is None:
            yield "It decides by the nearest mean, which no probability affects. Set rule=bayes to follow them."
        elif named := [key for key in ("rule", "costs") if self.changes.get(key)]:
            yield f"It was given {' and '.join(f'the {key} {getattr(adjustment.options, key)}' for key in named)}."
        positive = data.positive if new.decision.cutoff is None else new.decision.positive
        before, after = old.decision.threshold(positive), new.decision.threshold(positive)
        if positive is not None and after is not None:
            was = (
                "" if before is None else ", as before" if np.isclose(before, after) else f", where it was {before:.3g}"
            )
            reason, goal = "", adjustment.options.cutoff_goal
            if adjustment.cutoff == "chosen" and goal is not None:
                reason = f" That was chosen on {rows}, for {goal.option} {goal.value:g}."
            elif adjustment.cutoff == "carried" and len(new.steps) > len(old.steps):
                reason = " That is the old cut-off on the new scale."
            yield f"It calls a row '{adjustment.classes[positive]}' above a probability of {after:.3g}{was}.{reason}"
        if adjusted.attainable_share is not None:
            yield f"Many rows tie there, so the nearest share that can be had is {adjusted.attainable_share:.3g}."

    def _described(self, adjusted: Adjusted) -> SavedModel:
        """The model with the options that now hold, as Python's `load` and a later command read them."""
        saved = replace(self.saved, predictor=adjusted.predictor, shares=adjusted.shares)
        if new_levels := self.request.given.new_levels:  # the new model is meant for rows like these
            names = sorted({*new_levels, *saved.read_options.get("new_levels", ())})
            saved = replace(saved, read_options={**saved.read_options, "new_levels": names})
        if (decision := adjusted.predictor.decision) is None:
            return saved
        options = {key: value for key, value in (saved.options or {}).items() if key not in KEYS}
        options |= self.adjustment.options.model_dump(mode="json", include=set(KEYS), exclude_none=True)
        position = self.adjustment.positive if decision.cutoff is None else decision.positive
        positive = None if position is None else self.adjustment.classes[position]
        python = None if saved.python is None else dict(saved.python)
        if python is not None:
            stale = ("threshold", "attainable_share")
            python["details"] = {name: value for name, value in python["details"].items() if name not in stale}
            if decision.cutoff is not None:
                python["details"]["threshold"], python["positive"] = decision.cutoff, positive
        return replace(
            saved, options=options or None, read_options={**saved.read_options, "positive": positive}, python=python
        )


def _as_saved(saved: SavedModel) -> Adjusted:
    """A file of format 2 tells the shares of its training rows only through its priors."""
    shares, priors = saved.shares, (saved.options or {}).get("priors")
    if shares is None and priors:
        shares = priors_by_position(priors, saved.classes or ()) / prior_ratios(saved.predictor.steps)
    return Adjusted(saved.predictor, shares)


def _line_in_words(step: Recalibration, data: Dataset, has_slope: bool) -> str:
    outcome, intercept = data.outcome, "new intercepts"
    if outcome.size == 1 or (outcome.size == 2 and data.positive is not None):
        intercept = f"intercept {float(outcome.explained(step.intercepts, data.positive or 0)):.3g}"
    slopes = " and ".join(dict.fromkeys(f"{slope:.3g}" for slope in step.slopes))
    return f"{intercept}, slope {slopes}" if has_slope else f"{intercept}, with the slope held at 1"
