"""Files that are not bundled: looked for in NLDA_DATA, then in the user's cache, then downloaded."""

import hashlib
import os
import socket
import warnings
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from nldacli.errors import DataUnavailableError, InputError

_TIMEOUT_SECONDS = 5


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
    _require_network(name)
    import pooch

    folder = cache_folder()
    pooch.get_logger().setLevel("WARNING")
    try:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, folder, downloader=downloader))
    except (OSError, ValueError) as error:  # pooch reports a wrong hash as ValueError
        reason = "its SHA-256 is wrong" if type(error) is ValueError else type(error).__name__
        raise DataUnavailableError(f"The download of {name} failed ({reason}).") from None


def openml_name(data_id: int) -> str:
    return f"openml-{data_id}.parquet"


def openml_file(data_id: int) -> Path:
    """An OpenML data set, kept as Parquet so that later runs need neither the network nor scikit-learn."""
    if path := find_file(openml_name(data_id)):
        return path
    remedy = f"Download it from https://www.openml.org/d/{data_id} and give the file as data.path."
    _require_network(f"OpenML {data_id}", remedy)
    import pyarrow as pa
    import pyarrow.parquet
    from sklearn.datasets import fetch_openml

    from nldacli.data.readers.arrow import TARGET_KEY

    path = cache_folder() / openml_name(data_id)
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(2 * _TIMEOUT_SECONDS)  # fetch_openml has no timeout of its own
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings(action="ignore"):
            fetched = fetch_openml(data_id=data_id, as_frame=True, data_home=scratch, n_retries=1, delay=0.1)
            table = pa.Table.from_pandas(fetched.frame, preserve_index=False)
            whole = Path(scratch) / path.name
            pa.parquet.write_table(table.replace_schema_metadata({TARGET_KEY: "\n".join(fetched.target_names)}), whole)
            whole.replace(path)
    except (OSError, ValueError, HTTPException) as error:
        raise DataUnavailableError(f"The download of OpenML {data_id} failed ({error}). {remedy}") from None
    finally:
        socket.setdefaulttimeout(usual_timeout)
    return path


def _require_network(what: str, remedy: str = "") -> None:
    if os.environ.get("NLDA_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise DataUnavailableError(f"{what} is not at hand, and NLDA_OFFLINE forbids a download. {remedy}".strip())
