"""Converting a selected.yaml that holds only the outcome of a choice, as nlda wrote it before `selection.chosen`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nldacli.experiment.spec.document import Document
from nldacli.results.folder import MANIFEST

_CANDIDATE_KEYS = ("features", "drop", "categorical")
_OTHER_TABLE = ("data", "data.path", "data.name", "data.features", "data.target")


def restore_selection(document: Document, path: Path, settings: Sequence[str]) -> None:
    """Take how the choice was made from the manifest beside the spec.

    A spec whose table or inputs the user has changed is the user's own, and stays as it is.
    """
    keys = [setting.partition("=")[0].strip() for setting in settings]
    if "selection" in document.content or any(key in _OTHER_TABLE for key in keys):
        return
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # there is no such manifest
        manifest = json.loads(path.with_name(MANIFEST).read_bytes())
        sets_own_width = any(key == "models" or key.endswith(".hidden") for key in keys)
        document.content |= _restored(document.content, manifest, sets_own_width)


def _restored(content: dict[str, Any], manifest: dict[str, Any], sets_own_width: bool) -> dict[str, Any]:
    before, choice, data = manifest["spec"], manifest["choice"], content["data"]
    same_table = Path(data.get("path", "")).name == Path(before["data"].get("path", "")).name
    if not (same_table and choice["inputs"] and data["features"] == choice["inputs"]):
        return {}
    data = {key: value for key, value in data.items() if key not in _CANDIDATE_KEYS}
    data |= {key: value for key, value in before["data"].items() if key in _CANDIDATE_KEYS}
    selection = before["selection"] | {"model": None, "chosen": {"inputs": choice["inputs"]}}
    if selection["inputs"] == "resampling":
        selection["inputs"] = "conditional"  # which took its place
    model, *others = content["models"]
    has_chosen_width = choice.get("sets_width", True) and model.get("hidden") == list(map(str, choice["hidden"]))
    if has_chosen_width and not sets_own_width:
        subject = next(entry for entry in before["models"] if entry["name"] == before["selection"]["model"])
        selection["chosen"]["hidden"] = model["hidden"]
        model = {key: value for key, value in model.items() if key != "hidden"}
        model |= {"hidden": subject["hidden"]} if "hidden" in subject else {}
    else:
        selection |= {"units": "none", "widths": [], "weights": "none"}
    return {"data": data, "selection": selection, "models": [model, *others]}
