"""Fits without a penalty, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.errors import InputError
from nldacli.explain.coefficients import coefficients_of
from nldacli.models.kinds import KINDS, check_model
from nldacli.models.linear.likelihood import COLLINEAR, SEPARATED
from nldacli.models.predictor import fit_predictor

TERMS = "age + crp + stage"


@pytest.fixture
def table():
    """With a skewed input, which other models even out, and three visits of each patient."""
    rng, rows = np.random.default_rng(0), 600
    table = pd.DataFrame({"age": rng.normal(60, 10, rows), "crp": rng.lognormal(1, 1, rows)})
    table = table.assign(stage=rng.choice(["I", "II", "III"], rows), patient=np.arange(rows) // 3)
    risk = (table.age - 60) / 15 + table.crp / 10 + (table.stage == "III") + rng.normal(size=rows)[table.patient]
    return table.assign(
        w=rng.uniform(0.3, 3, rows),
        ill=(rng.random(rows) < expit(risk - 1)).astype(int),
        grade=np.digitize(risk + rng.logistic(size=rows), [0, 1.5]),
        time=np.ceil(10 * rng.exponential(np.exp(-risk))),
        event=(rng.random(rows) < 0.7).astype(int),
    )


@pytest.fixture
def fit(tmp_path):
    def fitted(table, kind="logistic", options=(), **keys):
        table.to_csv(tmp_path / "t.csv", index=False)
        keys = {"target": "ill", "features": TERMS.split(" + "), "independent": "group" not in keys} | keys
        data = load_dataset(DataSource(path=tmp_path / "t.csv", **keys))
        options = KINDS[kind].options.model_validate({"kind": kind, "penalty": 0} | dict(options))
        check_model(options, data)
        return coefficients_of(fit_predictor(options, data, np.arange(len(table)), 0).model, data.columns)

    return fitted


def assert_agree(found, slopes, errors, names=("age", "crp", "stage[T.II]", "stage[T.III]")):
    own = found.slopes[:, 1:] - found.slopes[:, :1] if np.ptp(found.slopes, axis=1).any() else found.slopes[:, :1]
    assert own.squeeze() == pytest.approx(slopes.loc[list(names)].to_numpy(), rel=1e-6)
    assert found.inference.errors.squeeze() == pytest.approx(errors.loc[list(names)].to_numpy(), rel=1e-5)


def test_two_classes_and_three(table, fit):
    peer = smf.logit(f"ill ~ {TERMS}", table).fit(disp=0)
    assert_agree(found := fit(table), peer.params, peer.bse)
    assert np.diff(found.intercepts) == pytest.approx(peer.params.Intercept)
    peer = smf.mnlogit(f"grade ~ {TERMS}", table).fit(disp=0)
    assert_agree(fit(table, target="grade"), peer.params, peer.bse)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_errors_allow_for_visits_and_weights(table, fit):
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": table.patient, "use_correction": False}}
    peer = smf.logit(f"ill ~ {TERMS}", table).fit(disp=0, **clusters)
    assert_agree(fit(table, group="patient"), peer.params, peer.bse * np.sqrt(200 / 199))
    peer = smf.glm(f"ill ~ {TERMS}", table, family=sm.families.Binomial(), var_weights=table.w).fit(cov_type="HC0")
    assert_agree(fit(table, weight="w"), peer.params, peer.bse * np.sqrt(600 / 599))


def test_hazard_ratios_with_ties_and_with_visits(table, fit):
    names, keys = ["age", "crp", "stage_II", "stage_III"], {"target": "time", "event": "event"}
    x = pd.get_dummies(table, columns=["stage"], dtype=float)[names]

    def assert_agree_with(found, peer, factor=1.0):
        assert_agree(found, pd.Series(peer.params, names), pd.Series(peer.bse * factor, names), names)

    assert_agree_with(fit(table, "cox", **keys), sm.PHReg(table.time, x, table.event, ties="efron").fit())
    table["time"] += np.random.default_rng(0).random(600)  # with ties, the peer's residuals are only Breslow's
    peer = sm.PHReg(table.time, x, table.event).fit(groups=table.patient)
    assert_agree_with(fit(table, "cox", group="patient", **keys), peer, np.sqrt(200 / 199))


def test_a_gap_has_a_term_and_the_reference_can_be_chosen(table, fit):
    table.loc[:59, "crp"], table.loc[40:99, "stage"] = np.nan, None
    found = fit(table, options={"reference": {"stage": "III"}})
    filled = table.assign(gap=1.0 * table.crp.isna(), crp=table.crp.fillna(table.crp.median()))
    filled["stage"] = pd.Categorical(table.stage.fillna("none"), ["III", "I", "II", "none"])
    peer = smf.logit(f"ill ~ {TERMS} + gap", filled).fit(disp=0)
    assert_agree(found, peer.params, peer.bse, ["age", "crp", "gap", "stage[T.I]", "stage[T.II]", "stage[T.none]"])
    assert found.terms[-1] == ("stage", "(missing)", "III")


def test_a_separated_level_and_a_collinear_input_leave_the_other_ratios_right(table, fit):
    peer = smf.logit(f"ill ~ {TERMS}", table[4:]).fit(disp=0)
    table.loc[:3, ["stage", "ill"]] = "IV", 1
    found = fit(table.assign(months=12 * table.age + table.crp), features=[*TERMS.split(" + "), "months"])
    assert found.inference.faults.ravel().tolist() == [0, 0, 0, 0, SEPARATED, COLLINEAR]
    rest = found._replace(slopes=found.slopes[:4])
    assert np.diff(rest.slopes).ravel() == pytest.approx(peer.params.iloc[[3, 4, 1, 2]], rel=1e-6)
    assert found.inference.errors.ravel() == pytest.approx([*peer.bse.iloc[[3, 4, 1, 2]], np.nan, np.nan], nan_ok=True)


def test_complete_separation_leaves_no_ratio_and_a_steep_slope_is_none(table, fit):
    score, keys = table.age + table.crp, {"keep": ["age", "crp"]}
    assert (fit(table.assign(ill=score > 64), **keys).inference.faults == SEPARATED).all()
    assert not fit(table.assign(ill=score + table.w > 66), **keys).inference.faults.any()
    never = table.assign(event=table.event * (table.stage != "II"))
    assert fit(never, "cox", target="time", event="event").inference.faults.ravel().tolist() == [0, 0, SEPARATED, 0]


def test_what_cannot_be_fitted_is_refused(table, fit):
    with pytest.raises(InputError, match="has no level 'IV'"):
        fit(table, options={"reference": {"stage": "IV"}})
    with pytest.raises(InputError, match="fewer than the rows"):
        fit(
            table[:40].join(pd.DataFrame(np.random.default_rng(0).normal(size=(40, 40))).add_prefix("x")),
            features=[f"x{number}" for number in range(40)],
        )
