import gzip
import subprocess
import sys
import zipfile

import openpyxl
import pytest

READ_UNDER_A_CAP = """
import resource, sys
from nldacli.data.loading import DataSource, InputError, load_dataset
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
for path in sys.argv[1:]:
    try:
        load_dataset(DataSource(path=path))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_the_limits_hold_while_reading(tmp_path, write, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "corner.xlsx")
    start = gzip.compress(b"x,y\n1,a\n2,b\n")
    bombs = {"line": b"7" * 2**20, "cell": b'"' + b"a\n" * 2**19, "wide": b"," * 30_000 + b"\n"}
    paths = [
        write(start + gzip.compress(piece) * 4096, f"{name}.csv.gz") for name, piece in bombs.items()
    ]  # up to 4 GB
    with zipfile.ZipFile(tmp_path / "rows.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("rows.csv", b"x,y\n" + b"1.0,a\n2.0,b\n" * 10_500_000)
    paths.append(tmp_path / "rows.zip")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = [sys.executable, "-c", READ_UNDER_A_CAP, tmp_path / "corner.xlsx", *paths]
    messages = subprocess.check_output(command, text=True, timeout=120).splitlines()
    causes = ["reaches to cell XFD1048576", "limit of 4000000 characters", "quote is closed", "the limit is 25000"]
    causes.append("limit of 20000000 rows")
    assert [cause in message for cause, message in zip(causes, messages, strict=True)] == [True] * 5, messages
