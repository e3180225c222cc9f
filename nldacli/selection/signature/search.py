"""The search for a signature: stepwise least squares, in which an input counts only as far as it stands out from noise.

Each step adds the input that most raises the explained share of the target, which for classes is Pillai's trace. Among
thousands of inputs the best is often a fluke, and a plain stepwise search would fit it in full and be led astray. Here
it gets the ridge penalty that shrinks it by 1 − bar/χ², where the bar is about what noise alone would reach.

With few rows, most correlations between inputs are noise as well. Whether to trust them depends on the table:

- where inputs cause the target, even a chance correlation carries one input's effect into another, and must be removed;
- where inputs mark the target, as genes mark a disease, only real correlations matter, and the others do harm.

So there are two searches. One trusts every correlation and the other only the clear ones, and the likelier one wins.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from nldacli.selection.signature.candidates import Candidates

_CLEAR = 12.0  # χ² of a correlation between two inputs, given the target
_LEAST_SHARE = 0.12  # of its least-squares effect, for an input that does not pass the bar
_LENIENCE = 0.85  # of the bar, in the search: a χ² beside shrunken inputs is too low
_MOST_BY_CHANCE = 0.3  # the share of noise inputs above the bar, however large the signature
_LEAST_RIDGE = 2.0  # in rows
_MOST_EXCHANGED = 32  # the inputs of a larger signature are not given a second look
_EVIDENCE_FOR_MARKERS = 1.5  # a log-likelihood ratio; flukes look like markers


class Signature(NamedTuple):
    inputs: tuple[int, ...]  # the clearest first
    fitted: np.ndarray  # (rows, responses): its shrunken least-squares fit, each row times the root of its weight
    has_products: bool


class _Entry(NamedTuple):
    """Of a term, as it was when it entered."""

    statistic: float
    penalties: np.ndarray  # of its features


def find_signature(candidates: Candidates, size: int, forced: Collection[int] = ()) -> Signature:
    causes, markers = (_Search(candidates, size, trusts_all) for trusts_all in (True, False))
    for search in (causes, markers):
        search.run(sorted(forced))
    return (markers if markers.evidence() > causes.evidence() + _EVIDENCE_FOR_MARKERS else causes).signature()


class _Search:
    """It works with the features' covariances given the target, which for classes are those within classes."""

    def __init__(self, candidates: Candidates, size: int, trusts_all: bool) -> None:
        from scipy.special import chdtri

        self.candidates, self.size, self.trusts_all = candidates, size, trusts_all
        self.inputs: list[int] = []
        self.entries: dict[int, _Entry] = {}  # by term
        self.variances = np.maximum(candidates.varies - (candidates.with_target**2).sum(axis=1), 0)
        self.ridge = _LEAST_RIDGE / len(candidates.responses)
        ranks = np.maximum(candidates.by_term(candidates.varies.astype(int)), 1)
        degrees = candidates.responses.shape[1] * np.arange(ranks.max() + 1)
        self.bars = chdtri(degrees, min(size / candidates.inputs, _MOST_BY_CHANCE))[ranks]
        self._covariances: dict[int, np.ndarray] = {}
        self._overlaps: dict[int, np.ndarray] = {}

    def run(self, forced: Sequence[int]) -> None:
        """Forwards, and then each input in turn must win its place again, beside those that came after it."""
        for given in forced:
            self._add(given)
        while len(self.inputs) < self.size:
            self._add()
        for leaving in self.inputs[len(forced) :] if 1 < self.size <= _MOST_EXCHANGED else ():
            self.inputs.remove(leaving)
            needs = self.candidates.needs
            self.entries = {term: entry for term, entry in self.entries.items() if leaving not in needs[term]}
            self._add()

    def signature(self) -> Signature:
        candidates, (features, _, inverse) = self.candidates, self._state()
        slopes = inverse @ candidates.with_target[features]
        fitted = candidates.features[features].T @ slopes @ self._unexplained(features, inverse)
        inputs = dict.fromkeys(candidates.needs[self._clearest_first()].ravel().tolist())
        return Signature(tuple(inputs), fitted, max(self.entries) >= candidates.own_terms)

    def evidence(self) -> float:
        """The log-likelihood ratio for the target's bearing on each term, given the earlier terms that are trusted.

        A term counts for what it has above its bar, which allows for its having been picked.
        """
        candidates, terms = self.candidates, self._clearest_first()
        features = candidates.features_of(terms)
        totals = np.array([candidates.correlations(feature)[features] for feature in features])
        totals += self.ridge * np.eye(len(features))
        within = totals - candidates.with_target[features] @ candidates.with_target[features].T
        statistics = np.zeros(len(candidates.cases))
        for place, feature in enumerate(features):
            given = np.flatnonzero(self._covariances_of(feature)[features[:place]])
            ratio = _variance_given(totals, place, given) / _variance_given(within, place, given)
            statistics[feature] = candidates.cases[feature] * np.log(ratio)
        return float(np.logaddexp(0, (candidates.by_term(statistics) - self.bars)[terms] / 2 - 1).sum())

    def _add(self, given: int | None = None) -> None:
        """The given input, or else the best, with the products that it completes."""
        candidates = self.candidates
        gains, statistics, variances = self._judge_terms()
        own, needs = candidates.own_terms, candidates.needs
        is_chosen = np.zeros(candidates.inputs, bool)
        is_chosen[self.inputs] = True
        if given is None:
            totals = np.full(candidates.inputs, -np.inf)
            totals[needs[:own, 0]] = gains[:own]
            # A product that lacks both its inputs takes two places, and so is worth half to each.
            half = 0.5 if self.size - len(self.inputs) > 1 else 0.0
            for (first, second), gain in zip(needs[own:], np.maximum(gains[own:], 0), strict=True):
                is_completed = first == second or is_chosen[first] or is_chosen[second]
                totals[[first, second]] += gain * (1.0 if is_completed else half)
            given = int(np.where(is_chosen, -np.inf, totals).argmax())
        self.inputs.append(given)
        is_chosen[given] = True
        for term in np.flatnonzero((needs[:, 0] == given) | (needs[:, 1] == given)).tolist():
            if term < own or (is_chosen[needs[term]].all() and gains[term] > 0):
                share = max(1 - _LENIENCE * self.bars[term] / statistics[term], _LEAST_SHARE)
                penalties = variances[candidates.features_of([term])] * (1 / share - 1)
                self.entries[term] = _Entry(statistics[term], penalties)

    def _judge_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What each term would gain beyond noise, its χ², and what is left of each feature's variance."""
        candidates, (features, covariances, inverse) = self.candidates, self._state()
        slopes = inverse @ covariances
        shifts = candidates.with_target - slopes.T @ candidates.with_target[features]
        variances = np.maximum(self.variances - np.einsum("af,af->f", slopes, covariances), 0) + self.ridge
        useful = shifts @ self._unexplained(features, inverse)
        distances = np.einsum("fo,fo->f", useful, shifts)
        gains = np.einsum("fo,fo->f", useful, useful) / (variances + distances)
        # Trusted correlations are noisy ones, and their noise grows with what the chosen inputs already explain.
        squares = distances if self.trusts_all else np.einsum("fo,fo->f", shifts, shifts)
        information = np.log1p(squares / variances) + 1e-12
        # Evidence is worth less in a direction that is already explained, such as a class that is already set apart.
        worth = candidates.by_term(gains + 1e-12) / candidates.by_term(information)
        statistics = candidates.cases * information
        if self.entries:  # what shrinking leaves of an input's effect is no reason to take its copy
            overlaps = np.max([self._overlaps_with(term) for term in self.entries], axis=0)
            statistics *= np.clip((1 - overlaps**2) / (variances + distances - self.ridge / 2), 1e-12, 1)
        statistics = candidates.by_term(statistics)
        return worth * (statistics - _LENIENCE * self.bars), statistics, variances

    def _state(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The features in the model, their covariances with all features, and the inverse of their penalised own."""
        features = self.candidates.features_of(self.entries)
        covariances = np.array([self._covariances_of(feature) for feature in features.tolist()])
        covariances = covariances.reshape(len(features), len(self.variances))
        penalties = np.concatenate([np.empty(0), *(entry.penalties for entry in self.entries.values())])
        values, vectors = np.linalg.eigh(covariances[:, features] + np.diag(penalties))
        # Without its unclear entries, a matrix of covariances need not be positive.
        return features, covariances, vectors / (abs(values) + self.ridge) @ vectors.T

    def _unexplained(self, features: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        """The responses' covariance, given the model."""
        with_target = self.candidates.with_target[features]
        return np.linalg.inv(np.eye(with_target.shape[1]) + with_target.T @ inverse @ with_target)

    def _covariances_of(self, feature: int) -> np.ndarray:
        if feature not in self._covariances:
            candidates = self.candidates
            found = candidates.correlations(feature) - candidates.with_target @ candidates.with_target[feature]
            if not self.trusts_all:
                cases = np.maximum(candidates.cases, candidates.cases[feature])
                found *= cases * found**2 > _CLEAR * self.variances * self.variances[feature]
                found[feature] = self.variances[feature]
            self._covariances[feature] = found
        return self._covariances[feature]

    def _overlaps_with(self, term: int) -> np.ndarray:
        """The share of each feature's variance that this term alone predicts."""
        if term not in self._overlaps:
            features = self.candidates.features_of([term]).tolist()
            self._overlaps[term] = np.sum([self.candidates.correlations(place) ** 2 for place in features], axis=0)
        return self._overlaps[term]

    def _clearest_first(self) -> list[int]:
        return sorted(self.entries, key=lambda term: self.bars[term] - self.entries[term].statistic)


def _variance_given(covariances: np.ndarray, place: int, given: np.ndarray) -> float:
    shared = covariances[given, place]
    return covariances[place, place] - shared @ np.linalg.solve(covariances[np.ix_(given, given)], shared)
