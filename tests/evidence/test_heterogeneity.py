import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from statsmodels.stats.meta_analysis import combine_effects

from nldacli.evidence.intervals import Interval
from nldacli.evidence.subgroups import LevelFigure, heterogeneity
from nldacli.targets.table import METRICS


def as_areas(log_odds, variances):
    areas = expit(log_odds)
    pairs = zip(areas, variances * (areas * (1 - areas)) ** 2, strict=True)
    return [LevelFigure(Interval(area, 0, 1, ""), variance) for area, variance in pairs]


def test_the_summary_across_centres_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    log_odds, variances = rng.normal(1, 0.5, 9), rng.uniform(0.01, 0.1, 9)
    perfect = LevelFigure(Interval(1.0, 0.7, 1.0, ""), 0.0)  # has no place on the logit scale
    found = heterogeneity(METRICS["roc_auc"], [*as_areas(log_odds, variances), perfect])
    peer = combine_effects(log_odds, variances, method_re="pm", use_t=True, atol=1e-12)
    reach = stats.t.ppf(0.975, 7) * np.sqrt(peer.tau2 + peer.var_eff_w_re)
    centre = peer.mean_effect_re
    expected = expit([centre, *peer.conf_int()[3], centre - reach, centre + reach])
    assert found == pytest.approx([9, *expected, peer.i2, peer.test_homogeneity().pvalue])


def test_centres_that_agree_have_no_heterogeneity_and_two_have_no_summary():
    figures = as_areas(np.array([1.0, 1.01, 0.99]), np.full(3, 0.1))
    assert heterogeneity(METRICS["roc_auc"], figures).i_squared == 0
    assert heterogeneity(METRICS["roc_auc"], figures[:2]) is None
