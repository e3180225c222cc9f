"""Which items of TRIPOD+AI (Collins and others, BMJ 2024;385:e078378) the page supplies, and which it cannot."""

from nldacli.report.tables.sheets import Sheet
from nldacli.results.reading import Results


def tripod_sheet(results: Results) -> Sheet:
    is_external, has_classes = results.split == "external", results.outcome.has_classes
    compared, to_compare = "Run nlda evaluate on new rows", "Differences in setting, eligibility and definitions"
    has_shifts = any(row["has_moved"] is not None for row in results.table("shifts"))
    if has_shifts and results.manifest.get("training_outcome"):
        compared = "These rows' inputs and outcome beside the training rows'"
    elif has_shifts:
        compared = "These rows' inputs beside the training rows'"
        to_compare = f"The outcome's distribution in training. {to_compare}"
    performance = "Results" if results.split != "train" else ""
    in_training = "See the page of the training run" if is_external else ""
    subgroups = "Subgroups" if results.table("subgroups") else ""
    centres = "Subgroups" if results.table("heterogeneity") else ""
    by_subgroup = "" if subgroups else "Key subgroups: set data.subgroups"
    size = "Riley's criteria, in Method" if results.table("sample_size") else "The numbers, in the flow"
    items = [
        ("1–4", "Title, abstract, background, objectives", "", "All of them"),
        ("5–6", "Data and participants", "", "Sources, dates, setting, eligibility and treatments"),
        ("7", "Data preparation", "Notes under the flow of the rows", "What was done before the table was made"),
        ("8", "Outcome", "Its column, in Method", "Definition, time horizon, assessors and blinding"),
        ("9", "Predictors", "Listed in the characteristics", "How they were chosen, and how and when measured"),
        ("10", "Sample size", size, "Why that size is enough, as planned beforehand"),
        ("11", "Missing data", "Characteristics, and Method", "Why values are missing"),
        ("12a–c", "Splits, model and tuning", in_training or "Method", "The reasons for these choices"),
        ("12e", "Measures of performance", "Method", "Why these suit the intended use"),
        ("12g", "How predictions were made", "Method" if is_external else "Run nlda evaluate on new rows", ""),
        ("12d, 23b", "Differences between centres", centres, "" if centres else "With three or more, set data.group"),
        ("12f, 24", "Model updating", "Method" if results.manifest.get("updates") else "None was done", ""),
        ("13", "Class imbalance", in_training or "Method" if has_classes else "Does not apply", ""),
        ("14", "Fairness", subgroups, "The approach" if subgroups else "The approach. Set data.subgroups for results"),
        ("15", "Output and cut-offs", "Method, and Results", "The reason for any cut-off" if has_classes else ""),
        ("16, 20c", "Training and evaluation data compared", compared, to_compare),
        ("17–19", "Ethics, open science, public involvement", "manifest.json has the spec", "All the rest"),
        ("20a–b", "Flow and characteristics", "Data", "Exclusions before this table, dates and follow-up"),
        ("21", "Numbers in each analysis", "The flow of the rows", ""),
        (
            "22",
            "The full model",
            "The model's file" if is_external else "The files in models/, and any Ratios",
            "Where readers can get it",
        ),
        (
            "23a",
            "Performance, with intervals",
            ", and ".join(filter(None, [performance, performance and subgroups])),
            by_subgroup if performance else "Figures on held-out rows",
        ),
        ("25–27", "Interpretation, limitations, use", "", "All of them"),
    ]
    header = ["Item", "Topic", "What this page gives", "What you must add"]
    note = (
        "The items are those of Collins and others, BMJ 2024;385:e078378. Check a manuscript against that list itself."
    )
    return Sheet("tripod", "", header, items, note, labels=4)
