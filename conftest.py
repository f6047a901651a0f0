"""Keeps the tests and the benchmarks off the network and out of the user's own cache."""

import functools
import http.server
import os
import threading
from pathlib import Path

import pytest


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def serve():
    """Starts a server on loopback, and gives its address."""
    servers = []

    def start(folder, handler=QuietFiles):
        servers.append(
            http.server.ThreadingHTTPServer(
                ("127.0.0.1", 0), functools.partial(handler, directory=folder)
            )
        )
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session", autouse=True)
def _environment(serve, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_MIRROR", serve(tmp_path_factory.mktemp("empty-mirror")))
        patch.setenv("no_proxy", "127.0.0.1", prepend=",")
        patch.setenv(
            "HARNESS_CACHE", os.environ.get("HARNESS_CACHE", str(Path(__file__).parent / ".cache"))
        )
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        if data := os.environ.get("HARNESS_DATA"):
            patch.setenv("HARNESS_DATA", str(Path(data).resolve()))
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
