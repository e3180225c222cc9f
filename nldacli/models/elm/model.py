"""The fitted model of the three ELM kinds, their fit, and their entries in the table of kinds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nldacli.models.elm.layer import HiddenLayer
from nldacli.models.elm.options import CommitteeOptions, ElmOptions, PrunedOptions
from nldacli.models.interface import Fit, FitContext, FitDetails, HeldOut, Kind, Sample
from nldacli.models.network.shape import Shape
from nldacli.models.steps import Calibration, calibrate
from nldacli.models.terms import Bumps, Line, Networks, Term, sum_of_terms
from nldacli.targets.interface import Values
from nldacli.targets.quantities import standardise

_CASES_PER_NEURON = 10  # with more, the choice of neurons hardly flatters their left-out outputs


@dataclass(frozen=True)
class ElmModel:
    """One hidden layer and a linear map from it. A committee is the union of its members' neurons."""

    used_inputs: np.ndarray  # (used,) int64: the columns of x that the layer sees
    lower_limits: np.ndarray  # (used,) inputs are clipped to these
    upper_limits: np.ndarray  # (used,)
    layer: HiddenLayer
    output_weights: np.ndarray  # (neurons, outputs or classes)
    output_biases: np.ndarray  # (outputs or classes,)

    def scores(self, x: Values) -> Values:
        """(rows, outputs) in the target's units; for a classifier, estimates of the indicators, to be calibrated."""
        if self._terms:
            x = x[:, self.used_inputs].clip(self.lower_limits, self.upper_limits)
        halves = self.layer.by_type(self.output_weights)[1].sum(axis=0) / 2
        return sum_of_terms(self.output_biases + halves, self._terms, x)

    @cached_property
    def _terms(self) -> list[Term]:
        """A logistic neuron is ½ + ½·tanh(a / 2), which takes fewer passes. The halves join the biases."""
        layer, inputs, terms = self.layer, len(self.used_inputs), list[Term]()
        linear, logistic, gaussian = layer.by_type(self.output_weights)
        if len(linear):
            slopes = np.zeros((inputs, linear.shape[1]))
            slopes[layer.linear_inputs] = linear
            terms.append(Line(slopes))
        if len(logistic):
            weights = np.column_stack([layer.logistic_weights, layer.logistic_biases]).reshape(1, -1)
            terms.append(Networks(logistic[None] / 2, Shape((inputs, len(logistic))), weights / 2))
        if len(gaussian):
            terms.append(Bumps(gaussian, layer.gaussian_centres, layer.gaussian_precisions))
        return terms


def fit_elm(options: ElmOptions, sample: Sample, rng: np.random.Generator) -> Fit:
    """The inputs are standardised, and a numeric target may have any units.

    The details are `neurons_kept`, `loo_mse` and, for a committee, `members_kept` and, if it adds tuned networks,
    `tuned_share`. A committee's best member is the OP-ELM of least leave-one-out error. Where the sample has groups,
    each is left out whole.
    """
    # These bring in Numba and SciPy, which prediction does without.
    from nldacli.models.elm.groups import first_copies, merge_copies
    from nldacli.models.elm.training import calibrate_on_refits, with_honest_residuals

    merged = merge_copies(sample)
    fit = _fit_networks(options, merged, rng)
    cases = len(merged.x) if merged.groups is None else merged.groups.max() + 1
    if options.prunes and cases < _CASES_PER_NEURON * options.neurons:
        correct = calibrate_on_refits if sample.outcome.has_classes else with_honest_residuals
        fit = correct(fit, lambda part: _fit_networks(options, part, rng), merged, rng)
    if sample.groups is None or len(merged.x) == len(sample.x):
        return fit
    if not sample.outcome.has_classes:
        originals = first_copies(sample.x, sample.target, sample.groups)
        return _with_copies(fit, np.unique(originals, return_inverse=True)[1])
    # Its held-out rows are numbered among the merged ones.
    return replace(fit, held_out=None, best_member=fit.best_member and replace(fit.best_member, held_out=None))


def _with_copies(fit: Fit, places: np.ndarray) -> Fit:
    """With a left-out prediction for every row. `places` has each row's position among the merged ones."""
    assert fit.held_out is not None
    best = fit.best_member and _with_copies(fit.best_member, places)
    return replace(fit, held_out=HeldOut.of_each_row(fit.held_out.scores[places]), best_member=best)


def _fit_networks(options: ElmOptions, sample: Sample, rng: np.random.Generator) -> Fit:
    """For a sample whose copies are merged. A classifier is calibrated on its left-out outputs."""
    from nldacli.models.elm.training import ElmProblem, Network, best_member, combine, train_members
    from nldacli.models.elm.tuning import add_tuned_networks

    x, target, has_classes, weights = sample.x, sample.target, sample.outcome.has_classes, sample.weights
    scaled, centre, spread = standardise(sample.outcome.as_numbers(target), weights, rescale=not has_classes)
    lower, upper = x.min(axis=0), x.max(axis=0)
    used = _distinct_columns(x, np.flatnonzero(lower < upper))
    if options.preset != "default":
        lower, upper = np.full_like(lower, -np.inf), np.full_like(upper, np.inf)
    problem = ElmProblem(x if len(used) == x.shape[1] else x[:, used], scaled, weights, sample.groups)

    def as_fit(network: Network) -> Fit:
        steps: tuple[Calibration, ...] = ()
        if has_classes:
            steps = (calibrate(network.left_out.T + centre, target, weights, row_worth=problem.row_worth),)
        output_weights, output_biases = network.output_weights * spread, network.output_biases * spread + centre
        model = ElmModel(used, lower[used], upper[used], network.layer, output_weights, output_biases)
        errors = np.average((network.left_out - scaled) ** 2, axis=1, weights=weights) * spread**2
        details = {"neurons_kept": len(network.layer), "loo_mse": float(errors.mean())}
        held_out = None if has_classes else HeldOut.of_each_row(network.left_out.T * spread + centre)
        return Fit(model, details, held_out=held_out, steps=steps)

    members = train_members(problem, options, rng)
    best = as_fit(best_member(members).network)
    if not isinstance(options, CommitteeOptions):
        return best
    committee, members_kept = combine(members, problem, options)
    details: FitDetails = {"members_kept": members_kept}
    if not has_classes and options.adds_tuned_networks:
        committee, details["tuned_share"] = add_tuned_networks(committee, problem, rng)
    fit = as_fit(committee)
    return replace(fit, details=fit.details | details, best_member=best)


def _distinct_columns(x: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The candidate columns that are not exact copies of an earlier one. A sample of rows finds the likely copies."""
    alike: dict[bytes, list[int]] = {}
    for column in candidates:
        earlier = alike.setdefault(x[:: 1 + len(x) // 256, column].tobytes(), [])
        if not any(np.array_equal(x[:, column], x[:, other]) for other in earlier):
            earlier.append(column)
    return np.array(sorted(column for group in alike.values() for column in group), dtype=np.int64)


def _fit(options: ElmOptions, sample: Sample, context: FitContext) -> Fit:
    return fit_elm(options, sample, np.random.default_rng(context.seed))


_ARCHIVE: dict[str, type] = {"elm": ElmModel, "elm-layer": HiddenLayer, "calibration": Calibration}
ELM = Kind(
    ElmOptions,
    _fit,
    _ARCHIVE,
    tasks=("classification", "regression"),
    description="an extreme learning machine",
    is_linear=lambda options: options.get("neuron_types") == ["linear"],
)
OP_ELM = replace(ELM, options=PrunedOptions, description="an optimally pruned extreme learning machine")
COMMITTEE = replace(
    ELM,
    options=CommitteeOptions,
    has_best_member=True,
    description="a committee of optimally pruned extreme learning machines",
)
