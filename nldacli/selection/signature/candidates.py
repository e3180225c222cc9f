"""What a signature is chosen from: the inputs and the target of some rows, as the correlations that a search needs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nldacli.models.interface import Sample

_MOST_SEARCHED = 3000  # inputs; of a wider table, those most related to the target
_CHANCE = 0.01  # that any flag for gaps, or any product, is let in by noise alone
_MOST_PAIRED, _MOST_PRODUCTS, _ROWS_FOR_PRODUCTS = 200, 40, 5000
_ROUNDING = 1e-9


class Layout(NamedTuple):
    """Of encoded inputs."""

    inputs: np.ndarray  # (features,) the input that each comes from, rising
    is_gap_flag: np.ndarray  # (features,)


@dataclass(frozen=True)
class Candidates:
    """Features come in terms, which enter a model whole: an input with all its levels, or a product of two inputs.

    Every row is multiplied by the root of its share of the weight. The features of a term are then orthonormal, or 0,
    and so are the responses.
    """

    features: np.ndarray  # (features, rows)
    responses: np.ndarray  # (rows, responses)
    starts: np.ndarray  # (terms + 1,) where each term's features begin
    needs: np.ndarray  # (terms, 2) the inputs of each; an input's own term has it twice, and comes before any product
    own_terms: int
    with_target: np.ndarray  # (features, responses) correlations
    cases: np.ndarray  # (features,) how many independent rows each correlation is worth
    inputs: int  # in the table, before any were screened out
    _correlations: dict[int, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, sample: Sample, layout: Layout, size: int, forced: Collection[int]) -> Self:
        from scipy.special import chdtri

        roots = np.sqrt(sample.row_weights / sample.row_weights.sum())
        features = _standardised(sample.x, roots)
        responses = _orthonormal(_standardised(sample.outcome.trends(sample.target), roots)[None])[0]
        responses = responses[responses.any(axis=1)].T if responses.any() else responses.T
        owners, count = layout.inputs, int(layout.inputs[-1]) + 1

        def scores() -> np.ndarray:
            return _worth(features, responses, roots, sample.groups) * ((features @ responses) ** 2).sum(axis=1)

        if layout.is_gap_flag.any():  # one that says nothing would only dilute the evidence for its input
            bar = chdtri(responses.shape[1], _CHANCE / count)
            features[layout.is_gap_flag & (scores() < bar)] = 0
        widths = np.bincount(owners)
        for width in np.unique(widths[widths > 1]):
            places = np.flatnonzero(widths[owners] == width).reshape(-1, width)
            features[places] = _orthonormal(features[places])
        kept = np.arange(count)
        if count > (most := max(_MOST_SEARCHED, 2 * size)):
            excess = np.bincount(owners, scores() - responses.shape[1] * features.any(axis=1))
            excess[list(forced)] = np.inf
            kept = np.sort(np.argpartition(-excess, most)[:most])
            is_kept = np.isin(owners, kept)
            features, owners = features[is_kept], owners[is_kept]
        pairs = np.empty((0, 2), int)
        if 2 * len(features) <= len(roots):
            pairs = _telling_pairs(features, responses, roots, sample.groups)
            products = features[pairs[:, 0]] * features[pairs[:, 1]] / roots**2
            features = np.vstack([features, _standardised(products.T, roots)])
        starts = np.cumsum([0, *widths[kept].tolist(), *[1] * len(pairs)])
        needs = np.vstack([np.column_stack([kept, kept]), owners[pairs]])
        cases = _worth(features, responses, roots, sample.groups)
        return cls(features, responses, starts, needs, len(kept), features @ responses, cases, count)

    @cached_property
    def varies(self) -> np.ndarray:
        return np.count_nonzero(self.features, axis=1) > 0

    def features_of(self, terms: Collection[int]) -> np.ndarray:
        return np.array([place for term in terms for place in range(*self.starts[term : term + 2])], int)

    def by_term(self, values: np.ndarray) -> np.ndarray:
        """Sums over each term's features."""
        return values if len(self.needs) == len(values) else np.add.reduceat(values, self.starts[:-1])

    def correlations(self, feature: int) -> np.ndarray:
        """With every feature. Searches of all sizes ask for much the same few."""
        if feature not in self._correlations:
            self._correlations[feature] = self.features @ self.features[feature]
        return self._correlations[feature]


def _standardised(values: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """(features, rows), from (rows, features). A constant becomes 0."""
    means = roots**2 @ values
    features = np.subtract(values.T, means[:, None], order="C")
    features *= roots
    norms = np.sqrt(np.einsum("fr,fr->f", features, features))
    features /= np.where(norms > _ROUNDING * abs(means), norms, np.inf)[:, None]
    return features


def _orthonormal(blocks: np.ndarray) -> np.ndarray:
    """For each of (blocks, features, rows), a basis of the same span, filled up with zeros."""
    variances, directions = np.linalg.eigh(blocks @ blocks.swapaxes(1, 2))
    scales = np.where(variances > _ROUNDING, variances, np.inf) ** -0.5
    return (directions * scales[:, None]).swapaxes(1, 2) @ blocks


def _worth(features: np.ndarray, responses: np.ndarray, roots: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Kish's effective number of rows, over each feature's design effect where a case has several.

    That is 1 + (m − 1) · ρ_feature · ρ_target, for cases of m rows that correlate by ρ.
    """
    from scipy.sparse import csr_array

    rows, effects = 1 / (roots**4).sum(), np.ones(len(features))
    if groups is not None:
        sums = csr_array((roots, (groups, np.arange(len(roots)))))

        def excess(columns: np.ndarray) -> np.ndarray:  # (m − 1) · ρ
            alone = np.maximum(roots**2 @ columns**2, np.finfo(float).tiny)
            return np.maximum(((sums @ columns) ** 2).sum(axis=0) / alone - 1, 0)

        if (more_rows := excess(roots[:, None])[0]) > _ROUNDING:
            effects += excess(features.T) * excess(responses).mean() / more_rows
    return np.maximum(rows / effects - 1 - responses.shape[1] / 2, 1)  # Bartlett's correction


def _telling_pairs(
    features: np.ndarray, responses: np.ndarray, roots: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """(pairs, 2): features whose product, or square, clearly predicts what a line through all features leaves."""
    from scipy.special import chdtri

    gram, with_target = features @ features.T, features @ responses
    slopes = np.linalg.solve(gram + np.eye(len(gram)) / len(roots), with_target)
    paired = np.sort(np.argsort(-(with_target**2).sum(axis=1))[:_MOST_PAIRED])
    rows = np.random.default_rng(0).permutation(len(roots))[:_ROWS_FOR_PRODUCTS]
    residuals = (responses - features.T @ slopes)[rows] / roots[rows, None]
    some = features[np.ix_(paired, rows)]
    squares, (first, second) = some**2, np.triu_indices(len(paired))
    shares = roots[rows] ** 2
    means = (some @ some.T) / shares.sum()
    statistics = np.zeros(len(first))
    for residual in residuals.T - (shares @ residuals / shares.sum())[:, None]:
        # Each score has its own variance, since a product has heavy tails: that of Σ residual · (product − mean).
        spread = (squares * residual**2) @ squares.T - 2 * means * ((some * residual**2 * shares) @ some.T)
        spread += means**2 * ((residual * shares) ** 2).sum()
        statistics += (((some * residual) @ some.T) ** 2 / np.maximum(spread, _ROUNDING / len(roots)))[first, second]
    if groups is not None:
        statistics *= _worth(responses.T, responses, roots, groups).mean() * (roots**4).sum()
    best = np.argsort(-statistics)[:_MOST_PRODUCTS]
    best = best[statistics[best] > chdtri(responses.shape[1], _CHANCE / len(statistics))]
    return paired[np.column_stack([first[best], second[best]])]
