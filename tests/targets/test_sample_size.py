"""Against the worked examples in the manual of pmsampsize, the package of Riley and Ensor."""

import math

import numpy as np
import pytest
from scipy.stats import entropy

from nldacli.targets.classes import Classes
from nldacli.targets.sample_size import for_quantity, for_survival, for_two_classes, r2_of_concordance
from nldacli.targets.survival import Survival


def test_two_classes():
    log_loss = entropy([0.174, 0.826]) + math.log(1 - 0.288) / 2
    assert for_two_classes(24, 0.174, log_loss).needed == {"shrinkage": 623, "optimism": 662, "overall risk": 221}


def test_a_quantity():
    assert for_quantity(25, 0.2).needed == {"shrinkage": 918, "optimism": 401, "residual spread": 259}


def test_a_time_to_an_event():
    needed = for_survival(30, 0.065 * 2.07, 0.065 * 2, 0.051).needed
    assert (needed["shrinkage"], needed["optimism"]) == (5143, 1039)
    # At 5143 cases the example's interval of the risk is 0.113 to 0.130, and its width falls with their root.
    assert 0.05 * math.sqrt(needed["overall risk"] / 5143) == pytest.approx(0.0085, abs=3e-4)


def test_concordance_gives_about_the_r2_of_the_likelihood_ratio():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    times = rng.exponential(np.exp(-0.7 * x))
    has_event = times < 0.4
    model = sm.PHReg(times.clip(max=0.4), x[:, None], has_event)
    r2 = 1 - np.exp(-2 * (model.fit().llf - model.loglike(np.zeros(1))) / 1000)
    concordance = (x[:, None] > x)[(times[:, None] < times) & has_event[:, None]].mean()
    assert r2_of_concordance(concordance, has_event.mean()) == pytest.approx(r2, rel=0.2)


def test_without_a_useful_model_the_r2_is_assumed():
    size = Classes(2).sample_size(np.arange(10) % 2, None, 5, {"log_loss": 0.7})
    assert size.is_assumed and size.r2 == pytest.approx(0.15 * 0.75)
    target = np.column_stack([np.arange(1.0, 41), np.arange(40) % 2])
    assert Survival.of(target, ()).sample_size(target, None, 5, {}).is_assumed
    assert Classes(3).sample_size(np.arange(9) % 3, None, 5, {}) is None
