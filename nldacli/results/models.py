"""Opening a saved model by the path that a user gives."""

from contextlib import suppress
from pathlib import Path

from nldacli.errors import InputError
from nldacli.models.archive import SavedModel, load_model
from nldacli.models.kinds import KINDS
from nldacli.results.folder import MODELS, DamagedResultsError, read_manifest


def open_model(path: Path) -> SavedModel:
    """Where the path is no file, the message says why, and which models are there."""
    if path.exists() and not path.is_dir():
        return load_model(path)
    problem = f"{path} is a folder, and not a model file." if path.is_dir() else f"{path}: there is no such file."
    with suppress(DamagedResultsError, KeyError):
        for entry in read_manifest(path.parent.parent)["spec"]["models"]:
            if entry["name"] == path.name.removesuffix(".npz") and KINDS[entry["kind"]].archive is None:
                problem = (
                    f"{path} does not exist, because a model of kind {entry['kind']} is not saved: it is only "
                    "tested, for comparison."
                )
    nearby = [*path.glob(f"{MODELS}/*.npz"), *path.glob("*.npz")] or path.parent.glob("*.npz")
    if saved := sorted(map(str, nearby)):
        raise InputError(f"{problem} The saved models are {', '.join(saved[:6])}{', …' if saved[6:] else '.'}")
    raise InputError(f"{problem} Give a file from the {MODELS}/ of a results folder.")
