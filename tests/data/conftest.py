from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, so that no test sees or changes the user's."""
    monkeypatch.setattr("nldacli.data.builtin.downloads.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def load(write):
    def load(content, name="table.csv", default_task=None, **keys):
        return load_dataset(DataSource(path=write(content, name), **keys), default_task)

    return load


@pytest.fixture
def cases():
    """Small made-up files, each with a fault that real tables have."""
    return Path(__file__).parent / "cases"


@pytest.fixture
def case(cases):
    return lambda name, **keys: load_dataset(DataSource(path=cases / name, **keys))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(load):
    return lambda columns, **keys: load(pd.DataFrame(columns).to_csv(index=False), **keys)
