"""Exit with status 0 only if the spec is valid but its data set cannot be had: python data_is_unavailable.py SPEC.

`nlda` exits with status 2 both for that and for a mistake in a spec. `make reproduce-thesis` goes on after the first,
which it reports as a gap, and must fail after the second.
"""

import os
import sys
from pathlib import Path

from nldacli.errors import DataUnavailableError, InputError
from nldacli.experiment.definition import open_experiment
from nldacli.experiment.spec.parsing import load_spec


def data_is_unavailable(spec: Path) -> bool:
    try:
        open_experiment(load_spec(spec))
    except InputError as error:
        return isinstance(error, DataUnavailableError)
    return False


if __name__ == "__main__":
    os.environ["NLDA_OFFLINE"] = "1"  # nlda has just tried to download it
    sys.exit(0 if data_is_unavailable(Path(sys.argv[1])) else 1)
