"""Labels in a script that Matplotlib's own font lacks. Its STIX font stands in for one that the user has installed."""

from pathlib import Path

import matplotlib
import pytest

from nldacli.report.figures import canvas

STIX = str(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf"))


@pytest.fixture
def draw(monkeypatch):
    def drawn(text, installed):
        monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: installed)
        canvas._fonts_for.cache_clear()
        with canvas.styled():
            figure, (panel,) = canvas.panels(1, height=1)
            panel.set_yticks([0], [text])
            return canvas.render(canvas.Plot("name", "Caption.", figure))

    yield drawn
    canvas._fonts_for.cache_clear()


def test_an_installed_font_that_has_the_characters_is_used(draw):
    picture = draw("の", [__file__, STIX])
    assert picture.preview != draw("の", []).preview
    assert b"STIXGeneral" in picture.files["pdf"]
    assert picture.caption == "Caption."


def test_characters_that_no_font_has_get_a_note_in_the_caption(draw):
    assert draw("é Ж λ", []).caption == "Caption."
    assert "no font on this machine has them" in draw("健康", [STIX]).caption
