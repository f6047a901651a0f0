import hashlib
import http.server
import threading
from pathlib import Path

import pytest

import harness
from harness.data import downloads
from harness.data.downloads import Source, fetch
from harness.errors import Unavailable
from tests.making import EXAMPLE, command, rows_of

CONTENT = b"a,b\n1,2\n" * 1000
SOURCE = Source("rows.csv", hashlib.sha256(CONTENT).hexdigest(), ("the original",))


@pytest.fixture(autouse=True)
def _no_data(monkeypatch, tmp_path):
    monkeypatch.delenv("HARNESS_DATA", raising=False)
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def mirror(serve, monkeypatch, tmp_path):
    """The path at which a local mirror serves SOURCE, once a test writes the file."""
    (tmp_path / "mirror").mkdir()
    monkeypatch.setenv("HARNESS_MIRROR", serve(tmp_path / "mirror"))
    return tmp_path / "mirror" / "rows.csv"


def test_a_download_is_cached_and_can_be_cleared(mirror):
    mirror.write_bytes(CONTENT.replace(b"\n", b"\r\n"))
    assert fetch(SOURCE, offline=False) == CONTENT
    mirror.unlink()
    assert fetch(SOURCE, offline=True) == CONTENT
    assert harness.cache()["cache"].tolist() == ["data"]
    assert harness.cache(clear="data").empty


def test_offline_downloads_nothing(mirror):
    mirror.write_bytes(CONTENT)
    with pytest.raises(Unavailable, match="--offline"):
        fetch(SOURCE, offline=True)


def test_a_download_with_the_wrong_hash_is_refused_and_not_kept(mirror):
    mirror.write_bytes(b"other")
    with pytest.raises(harness.InputError, match="wrong hash"):
        fetch(SOURCE, offline=False)
    assert harness.cache().empty


def test_a_cut_off_download_is_not_kept(serve, monkeypatch):
    class CutOff(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:100])

    monkeypatch.setenv("HARNESS_MIRROR", serve(Path.cwd(), CutOff))
    with pytest.raises(Unavailable, match="the download failed"):
        fetch(SOURCE, offline=False)
    assert harness.cache().empty


@pytest.mark.parametrize("bytes_before_stall", [None, 100])
def test_a_download_that_stalls_is_tried_again(serve, monkeypatch, bytes_before_stall):
    requests = []
    finished = threading.Event()

    class StallsTwice(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            length = bytes_before_stall if len(requests) <= 2 else len(CONTENT)
            if length is not None:
                self.send_response(200)
                self.send_header("Content-Length", str(len(CONTENT)))
                self.end_headers()
                self.wfile.write(CONTENT[:length])
            finished.wait()

    monkeypatch.setattr(downloads, "STALL_SECONDS", 1)
    monkeypatch.setenv("HARNESS_MIRROR", serve(Path.cwd(), StallsTwice))
    try:
        assert fetch(SOURCE, offline=False) == CONTENT
    finally:
        finished.set()
    assert len(requests) == 3


def test_a_file_that_the_server_lacks_is_asked_for_once(mirror, capsys):
    with pytest.raises(Unavailable, match="HTTP 404"):
        fetch(SOURCE, offline=False)
    assert capsys.readouterr().err.count("Downloading") == 1


def test_other_data_never_stands_in(monkeypatch):
    Path("Churn_Modelling.csv").write_text("Exited,Age\n0,1\n1,2\n")
    monkeypatch.setenv("HARNESS_DATA", ".")
    with pytest.raises(harness.InputError, match="csv has the wrong hash"):
        harness.run("churn", EXAMPLE)


def test_missing_data_skips_its_cells_with_the_remedy():
    done = command("matrix", "--task", "iris,churn", "--backend", EXAMPLE, "--epochs", 1)
    verified = {row["task"]: row["verified"] for row in rows_of(done.stdout)}
    assert verified == {"iris": "yes", "churn": "skipped"}
    assert "set HARNESS_DATA=DIR" in done.stdout
    assert done.returncode == 3  # a skip is a failure here, because churn was asked for by name
