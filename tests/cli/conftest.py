import pytest
from click.testing import CliRunner

from nldacli.cli.main import commands
from nldacli.report.figures.canvas import render


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("nldacli.data.builtin.downloads.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr("nldacli.cli.common.dry_run.forecast", lambda *_: None)  # its worker takes seconds to start


@pytest.fixture(autouse=True)
def previews_only(request, monkeypatch):
    """The files for print take most of a report's time, so only the tests that look at them get them."""
    if not request.node.get_closest_marker("for_print"):
        for module in "page", "sections":
            monkeypatch.setattr(f"nldacli.report.{module}.render", lambda plot, for_print=True: render(plot, False))


@pytest.fixture
def nlda():
    """Runs a command in this process, and checks its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
