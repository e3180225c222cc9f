import pytest

from nldacli.errors import InputError
from nldacli.experiment.definition import open_experiment
from nldacli.experiment.spec.parsing import Evaluation, load_spec
from nldacli.experiment.training import Training
from nldacli.targets.classes import Classes

GRID = """data: iris
models:
  - name: net
    grid:
      criterion: [J1, J3]
      hidden,penalty: [[[5], 0], [[4, 3], 1e-1]]
"""


@pytest.fixture
def spec_of(tmp_path):
    def spec_of(text, *settings, encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return load_spec(tmp_path / "study.yaml", None, settings)

    return spec_of


def options_by_name(spec):
    return {model.name: model.options for model in spec.models(Classes(3))}


def test_only_the_data_is_required(spec_of):
    spec = spec_of("data: iris")
    assert (spec.name, list(options_by_name(spec))) == ("study", ["fisher", "logistic", "additive", "nlda", "majority"])


def test_a_grid_is_a_product_in_which_a_double_key_pairs_its_values(spec_of):
    found = {name: (o.criterion, o.widths, o.penalty) for name, o in options_by_name(spec_of(GRID)).items()}
    assert found == {
        "net-J1-hidden=5-penalty=0": ("J1", (5,), 0),
        "net-J1-hidden=4x3-penalty=1e-1": ("J1", (4, 3), 0.1),
        "net-J3-hidden=5-penalty=0": ("J3", (5,), 0),
        "net-J3-hidden=4x3-penalty=1e-1": ("J3", (4, 3), 0.1),
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(spec_of, encoding):
    assert options_by_name(spec_of(GRID.replace("\n", "\r\n"), encoding=encoding)) == options_by_name(spec_of(GRID))


@pytest.mark.parametrize("name", ["no", "on", "010", "2020", "1e3", "2020-01-01", "1:30"])
def test_a_column_name_stays_as_typed(spec_of, name):
    assert spec_of(f"data:\n  path: rows.csv\n  target: {name}").data.target == (name,)


def test_paths_are_relative_to_the_spec(spec_of, tmp_path):
    assert spec_of("data: rows.csv").data.path == tmp_path / "rows.csv"


def test_set_changes_a_section_and_takes_an_option_out_of_a_grid(spec_of):
    spec = spec_of(GRID, "evaluation.repeats=3", "models.net.criterion=J1", "models.*.learning_rate=1e-3")
    assert spec.section("evaluation", Evaluation).repeats == 3
    assert [(o.criterion, o.learning_rate) for o in options_by_name(spec).values()] == [("J1", 0.001)] * 2


def test_merged_keys_share_settings(spec_of):
    spec = spec_of("data: iris\nmodels:\n- &a {name: a, hidden: 3, penalty: 0}\n- {<<: *a, name: b, penalty: 2}")
    assert [(o.widths, o.penalty) for o in options_by_name(spec).values()] == [((3,), 0), ((3,), 2)]


BOMB = "data: iris\nmodels:\n- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(20))
HUGE_GRID = "data: iris\nmodels:\n- grid:\n" + "".join(
    f"    {key}: {list(range(1, 1001))}\n" for key in ("epochs", "hidden", "penalty")
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: iris\nmodels:\n- kind: nlda\n  hiden: [5]", r"study.yaml, line 4: .*Did you mean 'hidden'"),
        ("data: iris\nname: a\ndata: pima", "line 3: the key 'data' is repeated from line 1"),
        ("data: iris\nevaluation:\n  folds: many", "line 3: folds cannot be 'many'"),
        ("data: iris\nmodels:\n- {kind: fischer}", "line 3: .*Did you mean 'fisher'"),
        ("data: iris\nmodels:\n- {name: ../x}", "cannot be a file's name"),
        ("data: iris\nname: ../x", "cannot be a file's name"),
        ("data: iris\nmodels:\n- {name: a}\n- {name: A}", "line 4: two models are called"),
        ("data: iris\nmodels:\n\t- {name: a}", "line 3: this is not valid YAML"),
        ("name: a\ndata:\u00a0iris\nmodels: []", "no-break spaces"),
        ("data: iris\nmodels:\n- {kind: sklearn, estimator: os.system}", "'os.system': it is not an estimator class"),
        ("data: iris\nmodels:\n- {kind: sklearn, estimator: SVC, params: {gama: 1}}", "Did you mean 'gamma'"),
        ("data: iris\nevaluation: {split: test}", "line 2: iris has no test rows"),
        ("data: iris\nevaluation: {repeats: 1000000000}", "the limit is 100000"),
        ("models: []", "names no data"),
        ("", "is not a spec"),
        pytest.param(BOMB, "more than 100000 values", id="aliases"),
        pytest.param("data: " + "[" * 5000, "nested more deeply", id="nesting"),
        pytest.param(HUGE_GRID, "1000000000 points; the limit is 2000", id="grid"),
    ],
)
def test_a_bad_spec_is_refused_with_its_place_and_cause(spec_of, text, message):
    with pytest.raises(InputError, match=message):
        Training.plan(open_experiment(spec_of(text)))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("repeats=3", "Did you mean 'evaluation.repeats'"),
        ("models.nett.epochs=3", "Did you mean 'net'"),
        ("models.net.epochs=few", "--set models.net.epochs=few: epochs cannot be 'few'"),
        ("evaluation", "write KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused(spec_of, setting, message):
    with pytest.raises(InputError, match=message):
        options_by_name(spec_of(GRID, setting))
