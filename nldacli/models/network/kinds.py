"""The entries of the discriminant network and of the perceptron in the table of kinds."""

from nldacli.models import terms
from nldacli.models.blend.fitting import PARTS, fit_blend
from nldacli.models.interface import Fit, FitContext, Kind, Sample
from nldacli.models.linear.discriminant import ARCHIVE
from nldacli.models.linear.fisher import fit_fisher
from nldacli.models.network.options import MlpOptions, NldaOptions


def _fit_network(options: NldaOptions | MlpOptions, sample: Sample, context: FitContext) -> Fit:
    from nldacli.models.network.fitting import fit_network  # brings in Numba, which prediction does without

    return fit_network(options, sample, context)


def _fit_nlda(options: NldaOptions, sample: Sample, context: FitContext) -> Fit:
    if options.is_blend or not sample.outcome.has_classes:  # only the blend fits a network's output to a loss
        return fit_blend(options, sample, context)
    if options.widths == ():
        return fit_fisher(sample, options.criterion)
    return _fit_network(options, sample, context)


def _prepare(options: NldaOptions) -> None:
    if options.is_blend and options.chosen_precision == "float32":
        from nldacli.models.blend.compiling import compile_side_by_side

        compile_side_by_side()


NLDA = Kind(
    NldaOptions,
    _fit_nlda,
    ARCHIVE | terms.ARCHIVE | {name: term for part in PARTS.values() for name, term in part.terms.items()},
    tasks=("classification", "regression"),
    projects=True,
    learning_curve=lambda options: options.get("criterion", "J3"),
    prepare=_prepare,
    selection="network",
    description="nonlinear discriminant analysis",
    is_linear=lambda options: options.get("parts") == ["linear"],
    is_additive=lambda options: set(options.get("parts") or PARTS) <= {"linear", "additive"},
)
MLP = Kind(
    MlpOptions,
    _fit_network,
    ARCHIVE,
    projects=True,
    learning_curve=lambda options: "Squared error",
    description="a multilayer perceptron",
)
