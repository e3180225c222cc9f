"""Level and power of the tests of inputs and units, and of their peers, on the same simulated tables.

    python benchmarks/calibration.py [TABLES] [--cases TEXT ...] [--methods NAME ...] [--jobs N]

A narrow case gives the share of tables in which an input's first p-value is at most 0.05. A wide case gives, at a
false discovery rate of 0.1, the mean share of the discoveries that are false and of the useful inputs that are found.
"""

import argparse
import os
import time
import warnings
from collections import defaultdict
from functools import partial
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from markdown_table import print_table
from scipy.stats import false_discovery_control, ttest_ind
from selection_tables import NARROW, USEFUL, WIDE, Table

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.models.kinds import KINDS
from nldacli.models.network.shape import Shape
from nldacli.models.predictor import fit_predictor
from nldacli.selection.architecture import last_layer_test
from nldacli.selection.checks import settle_options
from nldacli.selection.methods.table import METHODS
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import Problem, problem_of
from nldacli.selection.retraining import EncodedInputs
from nldacli.selection.scores.crossfit import CrossFit
from nldacli.targets.ordered import OrderedClasses

ALPHA, FDR, SEED = 0.05, 0.1, 2004
PUBLISHED = {"kind": "nlda", "hidden": [4], "penalty": 0, "members": 1}
os.environ["TQDM_DISABLE"] = "1"  # hidimstat's progress bars


def has_classes(table: Table) -> bool:
    return table.y.dtype.kind == "i"


def problem(table: Table, seed: int, test: str = "auto", model: dict | None = None) -> Problem:
    columns = tuple(Column(str(column)) for column in range(table.x.shape[1]))
    classes = tuple(map(str, range(table.y.max() + 1))) if has_classes(table) else None
    target = table.y if classes else table.y[:, None]
    cases = Cases(table.groups)
    if table.blocks is not None:
        gap = len(table.x) / (table.blocks.max() + 1) / 2
        cases = Cases(times=np.arange(len(table.x), dtype=float), blocks=table.blocks, gap=gap)
    outcome = OrderedClasses(len(classes)) if table.is_ordered else None
    data = Dataset("simulated", table.x, columns, target, ("y",), classes, cases=cases, stated_outcome=outcome)
    model = model or {"kind": "nlda"}
    options = KINDS[model["kind"]].options.model_validate(model)
    return problem_of(
        data, np.arange(len(table.x)), options, settle_options(SelectionOptions(inputs=test), data, options), seed
    )


def ours(test: str, model: dict | None, table: Table, seed: int) -> np.ndarray | None:
    if METHODS[test].family and not has_classes(table):
        return None
    own = problem(table, seed, test, model)
    p_values = np.empty(table.x.shape[1])
    for columns, verdict in zip(own.parts, METHODS[test].load()(own).verdicts(), strict=True):
        p_values[list(columns)] = verdict.p_value
    return p_values


def refitted(table: Table, seed: int) -> np.ndarray | None:
    """The conditional test with a whole fit for each fold, so that not even the committee's weights have seen it."""
    with patch.object(CrossFit, "of", lambda own, columns: CrossFit.by_refitting(own, lambda rows: columns)):
        return ours("conditional", None, table, seed)


def regression(table: Table, seed: int) -> np.ndarray | None:
    """Wald's test in logistic, multinomial or linear regression, with robust errors for groups and for a quantity."""
    import statsmodels.api as sm
    from scipy.stats import chi2

    x = sm.add_constant(table.x)
    if not has_classes(table):
        return sm.OLS(table.y, x).fit(cov_type="HC3").pvalues[1:]
    if table.y.max() == 1:
        errors = {} if table.groups is None else {"cov_type": "cluster", "cov_kwds": {"groups": table.groups}}
        return sm.GLM(table.y, x, sm.families.Binomial()).fit(**errors).pvalues[1:]
    fit = sm.MNLogit(table.y, x).fit(disp=False, method="bfgs", maxiter=200)
    slopes, covariance, width = fit.params.T.ravel(), fit.cov_params(), x.shape[1]
    owns = [slice(column, None, width) for column in range(1, width)]
    return chi2.sf([slopes[own] @ np.linalg.solve(covariance[own, own], slopes[own]) for own in owns], table.y.max())


def lasso(table: Table, seed: int) -> np.ndarray | None:
    """The inputs that a cross-validated lasso keeps get p = 0. It promises no level."""
    from sklearn.linear_model import LassoCV, LogisticRegressionCV
    from sklearn.preprocessing import scale

    if table.groups is not None or (has_classes(table) and table.y.max() > 1):
        return None
    model = LassoCV()
    if has_classes(table):
        penalties = np.geomspace(0.01, 3, 12)
        model = LogisticRegressionCV(Cs=penalties, l1_ratios=(1,), solver="liblinear", scoring="neg_log_loss")
    return np.where(model.fit(scale(table.x), table.y).coef_.ravel() != 0, 0.0, 1.0)


def conditional_permutation(is_linear: bool, table: Table, seed: int) -> np.ndarray | None:
    """hidimstat's conditional feature importance over five folds, with its corrected t-test."""
    from hidimstat import CFICV
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.model_selection import StratifiedKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    if table.groups is not None or not has_classes(table):
        return None
    # The quadratic model holds the true one of every nonlinear case, which is the best that a user could give it.
    model = make_pipeline(PolynomialFeatures(1 if is_linear else 2), StandardScaler(), LogisticRegression(C=0.3))
    folds, loss = StratifiedKFold(5, shuffle=True, random_state=seed), partial(log_loss, labels=np.unique(table.y))
    test = CFICV(model, folds, method="predict_proba", loss=loss, n_permutations=10, random_state=seed)
    test.fit_importance(table.x, table.y)
    return np.nan_to_num(test.pvalues_, nan=1.0)


def knockoffs(table: Table, seed: int) -> np.ndarray:
    """hidimstat's model-X knockoffs with the lasso's coefficients. Those that it selects get p = 0."""
    from hidimstat import ModelXKnockoff

    test = ModelXKnockoff(random_state=seed)
    test.fit_importance(table.x, table.y - table.y.mean())
    return np.where(test.fdr_selection(FDR), 0.0, 1.0)


def t_tests(table: Table, seed: int) -> np.ndarray:
    return ttest_ind(table.x[table.y == 0], table.x[table.y == 1]).pvalue


def units(model: dict, holds_out: bool, table: Table, seed: int) -> dict[str, float] | None:
    """With shuffled classes every unit is irrelevant. With the true ones, the narrowest layer has none that is."""
    if not has_classes(table):
        return None
    shuffled, found = table._replace(y=np.random.default_rng(seed).permutation(table.y)), {}
    for kind, rows, hidden in (("Irrelevant", shuffled, model.get("hidden", [24])), ("Needed", table, [table.y.max()])):
        own = problem(rows, seed, "none", model)
        test = last_layer_test(
            EncodedInputs.of(own, own.parts), own.network, Shape((len(own.parts), *hidden)), holds_out, seed
        )
        found[f"{kind} units"] = np.mean([verdict.p_value <= ALPHA for verdict in test.verdicts()])
    return found


NARROW_METHODS = {
    "conditional": partial(ours, "conditional", None),
    "conditional-refitted": refitted,
    "regression": regression,
    "lasso": lasso,
    "permutation-linear": partial(conditional_permutation, True),
    "permutation-quadratic": partial(conditional_permutation, False),
    "wald": partial(ours, "wald", PUBLISHED),
    "wilks": partial(ours, "wilks", {"kind": "fisher"}),
    "units-held-out": partial(units, {"kind": "nlda"}, True),
    "units-published": partial(units, PUBLISHED, False),
}
WIDE_METHODS = {
    "marginal": partial(ours, "marginal", None),
    "conditional": partial(ours, "conditional", None),
    "t-tests": t_tests,
    "lasso": lasso,
    "knockoffs": knockoffs,
}


def one_table(case: str, method: str, number: int) -> dict[str, float] | None:
    cases = NARROW | WIDE
    table = cases[case](np.random.default_rng([SEED, list(cases).index(case), number]))
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        found = (WIDE_METHODS if case in WIDE else NARROW_METHODS)[method](table, number)
    if not isinstance(found, np.ndarray):
        return found
    if case in NARROW:
        return dict(zip(table.names, found <= ALPHA, strict=True))
    selected, useful = false_discovery_control(found) <= FDR, np.isin(table.names, USEFUL)
    false = np.sum(selected & ~useful) / max(1, selected.sum())
    return {"False": false, "Found": selected[useful].mean(), "Seconds": time.process_time() - started}


def cell(column: str, values: list[float]) -> str:
    if column == "Seconds":
        return f"{np.median(values):.1f}"
    return f"{100 * np.mean(values):.1f} ± {100 * np.std(values) / np.sqrt(len(values)):.1f}"


def default_fit_seconds() -> float:
    """On a wide table, once the compiled code is loaded."""
    own = problem(next(iter(WIDE.values()))(np.random.default_rng(SEED)), 0)
    fit_predictor(own.model, own.on_columns(range(5)), own.rows, 0)
    started = time.process_time()
    fit_predictor(own.model, own.data, own.rows, 0)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="?", type=int, default=200)
    parser.add_argument("--cases", nargs="+", default=[""], help="those whose name begins so, as '200 rows' or wide")
    parser.add_argument("--methods", nargs="+", choices=NARROW_METHODS | WIDE_METHODS)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    for case in (case for case in NARROW | WIDE if case.startswith(tuple(given.cases))):
        cells = defaultdict(dict)
        for method in WIDE_METHODS if case in WIDE else NARROW_METHODS:
            if given.methods is None or method in given.methods:
                found = Parallel(given.jobs)(delayed(one_table)(case, method, n) for n in range(given.tables))
                for column in found[0] or ():
                    cells[method][column] = cell(column, [table[column] for table in found])
        print_table(f"{case}: % of {given.tables} tables ± its standard error", cells)
        if case == list(WIDE)[-1] and (given.methods is None or "conditional" in given.methods):
            print(f"One default fit of a wide table takes {default_fit_seconds():.1f} s.")


if __name__ == "__main__":
    main()
