import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nldacli.data.builtin.downloads import verified_file
from nldacli.data.dataset import Column
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.errors import DataUnavailableError

ARFF = b"""@relation r
@attribute kind {'1', '2'}
@attribute serial numeric
@attribute x numeric
@attribute 'old note' numeric
@attribute other numeric
@data
'2',17,0.5,1,1
'1',4,1.5,2,1
'2',90,2.5,3,2
"""
CUT = "cut"


@pytest.fixture
def server(monkeypatch):
    """Gives each path its `answers` in turn: a body, a status, or half of a transfer. The last one is repeated."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mock.asked.append(self.path)
            answers = mock.answers[self.path]
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
            if isinstance(answer, int):
                return self.send_error(answer)
            self.send_response(200)
            self.send_header("Content-Length", "1000" if answer is CUT else str(len(answer)))
            self.end_headers()
            self.wfile.write(b"@rel" if answer is CUT else answer)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.url, mock.asked = f"http://127.0.0.1:{mock.server_port}", []
        description = {
            "url": f"{mock.url}/file",
            "md5_checksum": hashlib.md5(ARFF).hexdigest(),
            "default_target_attribute": "kind",
            "row_id_attribute": "serial",
            "ignore_attribute": ['"old note","other"'],
        }
        mock.answers = {"/7": [json.dumps({"data_set_description": description}).encode()], "/file": [ARFF]}
        monkeypatch.delenv("NLDA_OFFLINE")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("nldacli.data.builtin.openml.DESCRIPTION_URL", mock.url + "/{}")
        monkeypatch.setattr("nldacli.data.builtin.downloads.PAUSES", (0, 0))
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        mock.shutdown()


def test_openml_names_the_target_and_the_row_ids_and_is_fetched_once(server, monkeypatch):
    server.answers["/7"].insert(0, 503)
    server.answers["/file"][:0] = [CUT, b"garbled"]
    fetched = load_dataset(DataSource(openml=7))
    monkeypatch.setenv("NLDA_OFFLINE", "1")
    for data in (fetched, load_dataset(DataSource(openml=7))):
        assert (data.columns, data.inputs[:, 0].tolist()) == ((Column("x"),), [0.5, 1.5, 2.5])
        assert (data.name, data.classes, data.target.tolist()) == ("openml-7", ("1", "2"), [1, 0, 1])
    assert len(server.asked) == 5
    assert load_dataset(DataSource(openml=7, features=["serial"])).columns == (Column("serial"),)
    with pytest.raises(DataUnavailableError, match="NLDA_OFFLINE"):
        load_dataset(DataSource(openml=8))


@pytest.mark.parametrize(
    ("path", "answer", "message", "attempts"),
    [
        ("/7", 412, "OpenML has no public data set 7", 1),
        ("/7", b"<html>", "not the description", 1),
        ("/file", 404, "answered 404", 1),
        ("/file", 500, "answered 500", 3),
        ("/file", CUT, "transfer was cut off", 3),
        ("/file", b"garbled", "checksum is wrong", 3),
    ],
)
def test_a_failed_download_names_its_cause_and_keeps_no_table(server, cache, path, answer, message, attempts):
    server.answers[path] = [answer]
    with pytest.raises(DataUnavailableError, match=message):
        load_dataset(DataSource(openml=7))
    assert server.asked.count(path) == attempts
    assert [file.name for file in cache.iterdir()] == (["openml-7.json"] if path == "/file" else [])


def test_a_file_of_known_bytes_is_verified_and_cached(server):
    with pytest.raises(DataUnavailableError, match="checksum is wrong"):
        verified_file("bad.data", f"{server.url}/file", "0" * 64)
    for _ in range(2):
        assert verified_file("good.data", f"{server.url}/file", hashlib.sha256(ARFF).hexdigest()).read_bytes() == ARFF
    assert len(server.asked) == 4
