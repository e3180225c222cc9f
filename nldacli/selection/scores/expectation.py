"""What the other inputs say about one input: its mean and spread given them, and draws. No target is looked at."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtri

from nldacli.selection.scores.features import principal_components, standardised
from nldacli.selection.scores.response import Response

_KNOTS = (-1.3, -0.6, 0.0, 0.6, 1.3)  # in standard deviations
_LINK_QUANTILES = np.array([0.05, 0.15, 0.3, 0.42, 0.5, 0.58, 0.7, 0.85, 0.95])
_MOST_IN_PRODUCTS = 24
_MOST_TERMS = 150
_FEW_VALUES = 12
_NEIGHBOURS = 24
_MATCHED_DIMENSIONS = 3


@dataclass(frozen=True)
class Expectation:
    """One part's features, split into what the other parts predict and what is its own."""

    features: np.ndarray  # (rows, features)
    residuals: np.ndarray  # (rows, features)
    main: np.ndarray  # (rows,) the residuals' first principal component
    square: np.ndarray  # (rows,) its square, less what the others predict of that
    closest: int | None  # the part that predicts it best

    @property
    def own_share(self) -> float:
        """Of its variance."""
        return float(np.mean(self.residuals**2))


class Predictors:
    """Terms to predict any input with: the others' features, their squares and hinges, and products of pairs."""

    def __init__(self, features: Mapping[int, np.ndarray], response: Response, ranked: Sequence[int]) -> None:
        """Only the first of the `ranked` parts enter products."""
        self.features, self._response = features, response
        self.mains = {part: principal_components(own, 1)[:, 0] for part, own in features.items() if own.size}
        blocks = [(part, part, True, own) for part, own in features.items()]
        for part, own in features.items():
            for column in own.T:
                if len(np.unique(column)) > 2:
                    curves = np.column_stack([column**2, np.maximum(column[:, None] - _KNOTS, 0)])
                    blocks.append((part, part, False, standardised(curves)))
        for one, other in combinations([part for part in ranked if part in self.mains][:_MOST_IN_PRODUCTS], 2):
            blocks.append((one, other, False, standardised((self.mains[one] * self.mains[other])[:, None])))
        widths = [block[-1].shape[1] for block in blocks]
        self._owners = np.repeat([block[:2] for block in blocks], widths, axis=0)
        self._is_linear = np.repeat([block[2] for block in blocks], widths)
        self._terms = np.hstack([block[-1] for block in blocks])
        self._gram = self._terms.T @ self._terms

    def expectation(self, part: int, given: Collection[int]) -> Expectation:
        features = self.features[part]
        is_given = np.isin(self._owners, [other for other in given if other != part])
        allowed = is_given[:, 0] & is_given[:, 1]
        residuals, chosen = self._residuals(features, allowed)
        main = principal_components(residuals, 1)[:, 0]
        square = self._residuals((main**2 - np.mean(main**2))[:, None], allowed)[0][:, 0]
        return Expectation(features, residuals, main, square, int(self._owners[chosen[0], 0]) if chosen else None)

    def _residuals(self, wanted: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Of least squares on the chosen terms, and on a curve of their prediction, as a flag or a bound needs."""
        chosen = self._forward_selection(wanted, allowed)
        if not chosen:
            return wanted, chosen
        terms = self._terms[:, chosen]
        expected = terms @ np.linalg.solve(self._gram[np.ix_(chosen, chosen)], terms.T @ wanted)
        index = principal_components(expected, 1)
        link = standardised(np.maximum(index - np.quantile(index, _LINK_QUANTILES), 0))
        terms = np.hstack([terms, link])
        curved = terms @ np.linalg.lstsq(terms.T @ terms, terms.T @ wanted, rcond=1e-10)[0]
        gain, left = np.sum((curved - expected) ** 2), np.sum((wanted - curved) ** 2)
        if gain * self._response.independent_rows(wanted) > chdtri(len(_LINK_QUANTILES), 0.05) * left:
            expected = curved
        return wanted - expected, chosen

    def _forward_selection(self, wanted: np.ndarray, allowed: np.ndarray) -> list[int]:
        """Add the best term while it is significant. A straight line enters more easily than the many curves."""
        rows, outputs = self._response.independent_rows(wanted), wanted.shape[1]
        entry = np.where(self._is_linear, min(0.1, 1 / max(1, self._is_linear.sum())), 0.1 / max(1, len(allowed)))
        needed = chdtri(outputs, entry) / outputs
        covariances, norms, left = self._terms.T @ wanted, np.diag(self._gram).copy(), float(np.sum(wanted**2))
        most = min(_MOST_TERMS, int(allowed.sum()), max(1, int(rows / 4)))
        factor, chosen = np.zeros((most, len(allowed))), list[int]()
        while len(chosen) < most and left > 1e-9 * wanted.size:
            usable = allowed & (norms > 1e-6 * len(wanted))
            gains = np.where(usable, np.sum(covariances**2, axis=1) / np.where(usable, norms, 1), 0)
            best = int(np.argmax(gains / needed))
            if gains[best] * rows <= needed[best] * left:
                break
            # One more row of the Cholesky factor takes the new term out of all the others.
            row = (self._gram[best] - factor[:, best] @ factor) / np.sqrt(norms[best])
            covariances -= np.outer(row, covariances[best] / np.sqrt(norms[best]))
            norms -= row**2
            factor[len(chosen)], left = row, left - gains[best]
            chosen.append(best)
        return chosen


def similar_rows(own: Expectation, groups: np.ndarray | None, draws: int, rng: np.random.Generator) -> np.ndarray:
    """(draws, rows): for each row, rows of other groups in which this input has a like predicted mean and spread."""
    expected = principal_components(own.features - own.residuals, _MATCHED_DIMENSIONS)
    places = np.column_stack([expected, (own.main**2 - own.square) / 2])
    rows = len(places)
    units = np.arange(rows) if groups is None else groups
    is_unrelated = np.ptp(places, axis=0).max() < 1e-9
    found, neighbours = [], None
    for _ in range(draws):
        order = rng.permutation(rows)
        # One row stands for each group, so that a large group does not fill a neighbourhood.
        pool = order if groups is None else order[np.unique(groups[order], return_index=True)[1]]
        if is_unrelated:
            found.append(rng.choice(pool, rows))
            continue
        count = min(_NEIGHBOURS, max(1, len(pool) // 4))
        if neighbours is None or len(pool) < rows / 2:
            jittered = places + 1e-6 * rng.normal(size=places.shape)  # breaks ties at random
            nearest = pool[KDTree(jittered[pool]).query(jittered, np.arange(1, min(count + 1, len(pool)) + 1))[1]]
            neighbours = np.where(units[nearest] == units[:, None], nearest[:, -1:], nearest)[:, :count]
        found.append(neighbours[np.arange(rows), rng.integers(neighbours.shape[1], size=rows)])
    return np.array(found)


def donor_rows(own: Expectation, similar: np.ndarray) -> np.ndarray:
    """For each draw and row, the row whose value it takes. So a draw is always a value that occurs.

    An input with few values borrows the similar row's value. Any other borrows its residual.
    """
    if own.closest is None or len(np.unique(own.features[:, 0])) <= _FEW_VALUES:
        return similar
    wanted = own.features - own.residuals + own.residuals[similar]
    return KDTree(own.features).query(wanted)[1]
