import shutil
from pathlib import Path

import pytest

import nldacli
from nldacli.experiment.definition import code_digest


@pytest.mark.parametrize(
    ("edited", "changes_results"),
    [
        ("selection/knee.py", True),
        ("models/network/objectives/hessian.py", True),
        ("a/new/folder.py", True),
        ("report/page.py", False),
    ],
)
def test_the_digest_covers_all_code_that_can_change_a_result(tmp_path, monkeypatch, edited, changes_results):
    package = tmp_path / "nldacli"
    shutil.copytree(Path(nldacli.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(nldacli, "__file__", str(package / "__init__.py"))
    before = code_digest.__wrapped__()
    (package / edited).parent.mkdir(parents=True, exist_ok=True)
    with (package / edited).open("a") as file:
        file.write("EDITED = True\n")
    assert (code_digest.__wrapped__() != before) == changes_results
