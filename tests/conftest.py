import gc
import os
import sys
from pathlib import Path

# As the command does. Two test processes with a BLAS thread for every core would also slow each other.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

gc.set_threshold(100_000)  # as the command does, which makes compiling faster
os.environ["NLDA_OFFLINE"] = "1"
os.environ.pop("NLDA_DATA", None)
# Many tests start a process, and each would compile the package again.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def reference_data():
    """Real tables that may not be redistributed, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference tables are not beside this checkout")
    return folder
