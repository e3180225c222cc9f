"""Files that are not bundled: looked for in NLDA_DATA, then in the user's cache, then downloaded."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from nldacli.errors import DataUnavailableError, InputError

_TIMEOUT_SECONDS = 5, 60  # to connect, and between two pieces of the answer
PAUSES = 0.5, 2.0  # seconds before each further attempt


def cache_folder() -> Path:
    try:
        return user_cache_path("nlda")
    except RuntimeError:
        raise DataUnavailableError("There is no home folder to keep a download in; set XDG_CACHE_HOME.") from None


def data_folder() -> Path | None:
    return Path(os.path.expanduser(folder)) if (folder := os.environ.get("NLDA_DATA")) else None


def find_file(name: str) -> Path | None:
    folders = [data_folder()]
    with suppress(DataUnavailableError):
        folders.append(cache_folder())
    return next((folder / name for folder in folders if folder and os.path.isfile(folder / name)), None)


def verified_file(name: str, url: str, sha256: str) -> Path:
    """A file whose bytes are known. A copy that differs is an error, never passed over."""
    if path := find_file(name):
        if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            raise InputError(f"{path} differs from the official file (SHA-256). Delete it, or replace it with {url}.")
        return path
    return download(name, url, f"sha256:{sha256}")


def download(name: str, url: str, known_hash: str | None) -> Path:
    """Fetch a file into the cache, whole or not at all. A failure that may pass is tried again."""
    if os.environ.get("NLDA_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise DataUnavailableError(f"{name} is not at hand, and NLDA_OFFLINE forbids a download.")
    import pooch

    folder = cache_folder()
    pooch.get_logger().setLevel("WARNING")
    for pause in (*PAUSES, None):
        try:
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
            return Path(pooch.retrieve(url, known_hash, name, folder, downloader=downloader))
        except (OSError, ValueError) as error:  # requests' errors are OSErrors; a wrong hash is a ValueError
            reason, may_pass = _explain(error)
            if pause is None or not may_pass:
                break
            time.sleep(pause)
    raise DataUnavailableError(f"The download of {name} failed: {reason}.")


def _explain(error: Exception) -> tuple[str, bool]:
    """The cause in plain words, and whether another attempt could succeed."""
    import requests

    if isinstance(error, requests.HTTPError) and (answer := error.response) is not None:
        is_busy = answer.status_code == 429 or answer.status_code >= 500
        return f"the server answered {answer.status_code} {answer.reason}".strip(), is_busy
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer was cut off", True
    if isinstance(error, requests.RequestException):
        return f"the server could not be reached ({type(error).__name__})", True
    if isinstance(error, OSError):
        return f"it could not be saved ({error})", False
    return "its checksum is wrong", True
