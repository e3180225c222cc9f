"""The reference pages say what the code accepts: nothing is missing, and nothing is stale."""

import re
import runpy
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from nldacli.data.source import DataSource
from nldacli.experiment.spec import parsing
from nldacli.models.kinds import KINDS
from nldacli.models.network.history import HistoryOptions
from nldacli.results.folder import STUDY_TABLES, TABLES
from nldacli.selection.options import SelectionOptions

DOCS = Path(__file__).parents[1] / "docs"
PARTS = re.split(r"^#+ (.*)\n", (DOCS / "spec.md").read_text("utf-8"), flags=re.MULTILINE)
SECTIONS = dict(zip(PARTS[1::2], PARTS[2::2], strict=True))
MAPPINGS = {
    "data": DataSource,
    "evaluation": parsing.Evaluation,
    "history": HistoryOptions,
    "selection": SelectionOptions,
}


def rows_of(text):
    """The cells of each key's row, after the first."""
    return {key: rest.split(" | ") for key, rest in re.findall(r"^\| `([\w-]+)` \| (.*) \|$", text, re.MULTILINE)}


def choices_of(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {choice for part in get_args(annotation) for choice in choices_of(part)}


def assert_describes(rows, fields):
    assert set(rows) == set(fields), "docs/spec.md needs one row for each key"
    for key, field in fields.items():
        text = " | ".join(rows[key])
        assert {choice for choice in choices_of(field.annotation) if f"`{choice}`" not in text} == set(), key
        if isinstance(field.default, str | int | float):
            assert rows[key][0].strip("`").lower() == str(field.default).lower(), f"the default of {key}"


@pytest.mark.parametrize("name", MAPPINGS)
def test_a_mapping_has_its_keys_with_their_choices_and_defaults(name):
    assert_describes(rows_of(SECTIONS[name]), MAPPINGS[name].model_fields)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_has_its_options_with_their_choices_and_defaults(kind):
    rows = {}
    for text in SECTIONS.values():
        if re.match(rf"\nFor .*`{kind}`", text):
            rows |= rows_of(text)
    assert_describes(rows, {key: field for key, field in KINDS[kind].options.model_fields.items() if key != "kind"})


def test_the_top_level_keys_and_the_kinds_are_listed():
    assert set(rows_of(SECTIONS["The top level"])) == set(parsing._KEYS)
    assert set(rows_of(SECTIONS["Kinds"])) == set(KINDS)


def test_the_example_is_a_valid_spec(tmp_path):
    (tmp_path / "s.yaml").write_text(re.search("```yaml\n(.*?)```", PARTS[2], re.DOTALL)[1])
    models = parsing.load_spec(tmp_path / "s.yaml").models("classification")
    assert [model.name for model in models] == ["linear", "net-J1", "net-J3"]


def test_the_page_of_commands_is_the_one_that_their_help_generates():
    generated = runpy.run_path(str(DOCS / "commands.py"))["page"]()
    assert (DOCS / "commands.md").read_text("utf-8") == generated, "run python docs/commands.py"


def test_every_table_of_a_results_folder_is_described():
    first_cells = re.findall(r"^\| (.*?) \|", (DOCS / "results.md").read_text("utf-8"), re.MULTILINE)
    assert set(re.findall(r"(\w+)\.csv", " ".join(first_cells))) == set(TABLES | STUDY_TABLES)
