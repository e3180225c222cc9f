"""Baselines made of the blend's simplest parts: ridge regression, and regression with a spline for each number."""

from collections.abc import Sequence
from dataclasses import replace

from nldacli.data.columns.encoding import Scaling
from nldacli.models.blend.fitting import fit_blend
from nldacli.models.interface import Fit, FitContext, Kind, Sample
from nldacli.models.network.options import NldaOptions
from nldacli.models.options import DecisionOptions, ModelOptions
from nldacli.models.recipe import is_wide
from nldacli.models.terms import ARCHIVE, Blend


def _as_blend(parts: Sequence[str] = ("linear", "additive")) -> NldaOptions:
    return NldaOptions(kind="nlda", parts=list(parts))


class AdditiveOptions(DecisionOptions):
    @property
    def chosen_scaling(self) -> Scaling:
        return _as_blend().chosen_scaling

    @property
    def most_flagged_levels(self) -> int:
        return _as_blend().most_flagged_levels

    def encoded_precision(self, rows: int) -> str:
        return _as_blend().encoded_precision(rows)

    @property
    def miniature(self) -> dict[str, object]:
        return {}


def _fit_parts(blend: NldaOptions, sample: Sample, context: FitContext) -> Fit:
    fit = fit_blend(blend, sample, context)
    return replace(fit, model=Blend(fit.model.intercepts, fit.model.terms), details={})


def _fit_line(options: ModelOptions, sample: Sample, context: FitContext) -> Fit:
    return _fit_parts(_as_blend(["linear"]), sample, context)


def _fit_curves(options: AdditiveOptions, sample: Sample, context: FitContext) -> Fit:
    return _fit_parts(_as_blend(["linear"]) if is_wide(*sample.x.shape) else _as_blend(), sample, context)


LINEAR = Kind(
    ModelOptions,
    _fit_line,
    ARCHIVE,
    tasks=("regression",),
    description="ridge regression",
    is_linear=lambda options: True,
)
ADDITIVE = Kind(
    AdditiveOptions,
    _fit_curves,
    ARCHIVE,
    tasks=("classification", "regression"),
    description="an additive model, with a penalised linear spline for each number",
    is_additive=lambda options: True,
)
