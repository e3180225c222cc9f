import numpy as np
import pytest
from tables import accuracy, built_in, fit, options_of, rings, table_of

from nldacli.errors import InputError, TrainingError
from nldacli.models.network.history import HistoryOptions
from nldacli.models.predictor import fit_predictor

LINEAR_IRIS = {"J1": 4.643874, "J2": 1.031064, "J3": 0.838997}
METHODS = [
    {"optimizer": "lbfgs", "penalty": 0},
    {"optimizer": "gradient"},
    {"optimizer": "gradient", "line_search": True, "epochs": 100},
    *({"optimizer": "natural", "information": form} for form in ("full", "layer", "kronecker", "diagonal")),
    {"optimizer": "natural", "line_search": True, "epochs": 50},
    *({"optimizer": "conjugate-gradient", "variant": v} for v in ("fletcher-reeves", "hestenes-stiefel")),
    *({"optimizer": name} for name in ("conjugate-gradient", "bfgs", "dfp")),
    {"optimizer": "newton", "epochs": 10},
]


def named(method):
    return "-".join(map(str, method.values()))


@pytest.mark.parametrize("method", METHODS, ids=named)
@pytest.mark.parametrize(("criterion", "hidden"), [("J1", [5]), ("J3", [5, 4])])
def test_every_method_goes_well_below_the_linear_criterion(method, criterion, hidden):
    iris = built_in("iris")
    found = fit(iris, hidden=hidden, criterion=criterion, **method)
    assert found.details["criterion_value"] < 0.75 * LINEAR_IRIS[criterion]
    assert accuracy(found.model, iris) > 0.96


@pytest.mark.parametrize(
    "method", [*METHODS[:5], {"optimizer": "online"}, {"optimizer": "levenberg-marquardt"}], ids=named
)
@pytest.mark.parametrize("targets", ["one-hot", "webb-lowe"])
def test_every_method_trains_a_perceptron(method, targets):
    iris = built_in("iris")
    schedule = {"schedule": "constant"} if method["optimizer"] == "gradient" and "line_search" not in method else {}
    assert accuracy(fit(iris, "mlp", hidden=[5], targets=targets, **method, **schedule).model, iris) > 0.95


@pytest.mark.parametrize(
    ("criterion", "rates", "published"),
    [("J1", (0.001, 0.1), (1.380, 1.333)), ("J2", (0.1, 0.01), (1.028, 1.011)), ("J3", (0.1, 0.1), (0.590, 0.556))],
)
def test_natural_descent_ends_below_ordinary_descent_as_in_the_thesis(criterion, rates, published):
    """The bounds are table 6.3's means plus two standard deviations."""
    settings = {"hidden": [5], "criterion": criterion, "schedule": "thesis"}
    ordinary, natural = (
        np.mean(
            [
                fit(built_in("iris"), seed=seed, optimizer=name, learning_rate=rate, **settings).details[
                    "criterion_value"
                ]
                for seed in range(4)
            ]
        )
        for name, rate in zip(("gradient", "natural"), rates, strict=True)
    )
    assert natural < ordinary < published[0]
    assert natural < published[1]


def test_natural_descent_copes_with_a_criterion_that_starts_in_the_thousands():
    found = fit(built_in("thyroid-redrawn"), criterion="J1", optimizer="natural", epochs=400, tracing=HistoryOptions())
    assert found.history[0]["criterion_value"] > 500
    assert found.details["criterion_value"] < 5


def test_methods_share_their_first_weights():
    starts = [
        fit(built_in("iris"), hidden=[5], epochs=1, tracing=HistoryOptions(), **method).history[0]["criterion_value"]
        for method in (METHODS[0], METHODS[1], METHODS[3])
    ]
    assert starts == pytest.approx([starts[0]] * 3)


def test_the_history_ends_at_the_reported_criterion():
    found = fit(built_in("iris"), optimizer="gradient", epochs=25, tracing=HistoryOptions(every=10, seconds=True))
    assert [row["epoch"] for row in found.history] == [0, 10, 20, 25]
    assert found.history[-1]["criterion_value"] == found.details["criterion_value"]
    assert found.details["stop_reason"] == "epochs"


def test_early_stopping_guards_an_unpenalised_network():
    pima = built_in("pima")
    stopped, overfitted = (fit(pima, hidden=[10], penalty=0, **more) for more in ({"validation_share": 0.3}, {}))
    assert stopped.details["stop_reason"] == "validation"
    assert accuracy(stopped.model, pima) > accuracy(overfitted.model, pima)


def test_a_rate_that_diverges_says_so():
    with pytest.raises(TrainingError, match="learning_rate"):
        fit(built_in("iris"), optimizer="gradient", learning_rate=1e12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": [1]}, "at least 2 units"),
        ({"criterion": "J2"}, "J2 admits only plain steps"),
        ({"criterion": "J2", "optimizer": "natural", "line_search": True}, "J2 admits only plain steps"),
        ({"hidden": [100, 100], "optimizer": "natural"}, "Use information: kronecker or diagonal"),
        ({"hidden": [100, 100], "optimizer": "bfgs"}, "Use optimizer lbfgs"),
    ],
)
def test_what_cannot_work_is_refused_with_the_remedy(options, message):
    with pytest.raises(InputError, match=message):
        fit(built_in("iris"), **options)


def test_a_classifier_is_refused_a_quantity():
    with pytest.raises(InputError, match="Use one of nlda, linear, additive, elm, op-elm, committee"):
        fit(built_in("sines"), kind="mlp")


def test_the_defaults_learn_a_curved_boundary_among_noise_and_are_calibrated():
    data = table_of(*rings(6500, noise_inputs=6), test_start=1500)
    model = fit(data).model
    assert accuracy(model, data) > 0.88 > 0.6 > accuracy(fit(data, "fisher").model, data)
    risk, actual = model.predict(data.inputs[1500:]).probabilities[:, 1], data.target[1500:]
    for low, high in ((0, 0.1), (0.1, 0.9), (0.9, 1)):
        among = (low <= risk) & (risk <= high)
        assert actual[among].mean() == pytest.approx(risk[among].mean(), abs=0.06)


def test_the_defaults_do_not_overfit_pima():
    pima = built_in("pima")
    assert accuracy(fit(pima).model, pima) > 0.77


def test_the_test_rows_have_no_part_in_a_fit():
    x, labels = rings()
    first = fit(table_of(x, labels, test_start=200)).model.predict(x[:200]).probabilities
    changed = table_of(np.vstack([x[:200], 50 + x[200:]]), np.append(labels[:200], 1 - labels[200:]), test_start=200)
    np.testing.assert_array_equal(fit(changed).model.predict(x[:200]).probabilities, first)


def test_a_large_fit_does_not_depend_on_its_threads():
    data = table_of(*rings(30_000))
    one, three = (fit(data, hidden=[4], penalty=0, epochs=15, threads=count).model.model.weights for count in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_single_precision_reaches_the_same_criterion():
    data = table_of(*rings(2000))
    double, single = (fit(data, hidden=[6], penalty=1, members=1, precision=p).details for p in ("float64", "float32"))
    assert single["criterion_value"] == pytest.approx(double["criterion_value"], rel=0.01)


def test_unpenalised_lbfgs_does_not_saturate_its_units_on_thyroid():
    """Without its opening penalty, the weights reach the thousands and J3 stays near 0.59."""
    values = [
        fit(built_in("thyroid-redrawn"), seed=seed, hidden=[10], penalty=0).details["criterion_value"]
        for seed in range(3)
    ]
    assert np.median(values) < 0.565


@pytest.mark.parametrize("options", [{}, {"hidden": [3]}, {"hidden": [3], "optimizer": "gradient"}])
def test_a_fit_reports_its_progress_in_small_steps(options):
    shares = []
    fit_predictor(options_of(**options), built_in("iris"), np.arange(150), 0, progress=shares.append)
    assert shares == sorted(shares)
    assert 30 < len(shares) < 300
    assert 0.5 < shares[-1] <= 1 + 1e-9
