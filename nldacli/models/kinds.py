"""The table of model kinds. The rest of the package asks an entry what it can do, and never which kind it is."""

from nldacli.data.dataset import Dataset
from nldacli.errors import InputError, UnsuitedModelError
from nldacli.models import baselines
from nldacli.models.blend import additive
from nldacli.models.elm import model as elm
from nldacli.models.interface import Kind
from nldacli.models.linear import cox, fisher, logistic
from nldacli.models.network import kinds as network
from nldacli.models.options import ModelOptions
from nldacli.targets.survival import Survival

KINDS: dict[str, Kind] = {
    "nlda": network.NLDA,
    "fisher": fisher.FISHER,
    "logistic": logistic.LOGISTIC,
    "cox": cox.COX,
    "linear": additive.LINEAR,
    "additive": additive.ADDITIVE,
    "mlp": network.MLP,
    "elm": elm.ELM,
    "op-elm": elm.OP_ELM,
    "committee": elm.COMMITTEE,
    "sklearn": baselines.SKLEARN,
    "majority": baselines.MAJORITY,
    "mean": baselines.MEAN,
    "kaplan-meier": baselines.KAPLAN_MEIER,
}


def kind_of(options: ModelOptions) -> Kind:
    return KINDS[options.kind]


def check_model(options: ModelOptions, data: Dataset) -> None:
    """Raise an InputError that names the remedy, unless the model suits the table."""
    kind, outcome, target = kind_of(options), data.outcome, ", ".join(data.target_names)
    usual = [model["kind"] for model in outcome.usual_models]
    task = "classification" if outcome.has_classes else outcome.task
    suited = [name for name, other in KINDS.items() if task in other.tasks or name in usual]
    if options.kind not in suited:
        remedy = f"Use one of {', '.join(suited)}"
        if outcome.horizons:
            raise UnsuitedModelError(f"kind {options.kind} cannot predict {outcome.noun}. {remedy}.")
        if kind.tasks == (Survival.task,):
            raise UnsuitedModelError(f"kind {options.kind} is for {Survival.noun}. Name the event with data.event.")
        if outcome.has_classes:
            raise UnsuitedModelError(
                f"kind {options.kind} predicts a quantity, and '{target}' holds classes. {remedy}."
            )
        raise UnsuitedModelError(
            f"kind {options.kind} separates classes, and '{target}' is {outcome.noun}. {remedy} or, if its values are "
            "classes, set data.task to classification."
        )
    options.check(data)
    if options.needs_projection and not kind.projects:
        raise InputError("the rule nearest-mean needs a projection, which this kind has not. Use bayes or balanced.")
