"""Keeps the tests and the benchmarks off the network and out of the user's own cache."""

import functools
import http.server
import os
import threading
from pathlib import Path

import pytest


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    """Serves a folder's files without logging the requests."""

    def log_message(self, *arguments):
        """Log nothing."""


@pytest.fixture(scope="session")
def serve():
    """Give a function that serves a folder on loopback, and returns the server's address."""
    servers = []

    def start(folder, handler=QuietFiles):
        handler_for_folder = functools.partial(handler, directory=folder)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler_for_folder)
        servers.append(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session", autouse=True)
def _environment(serve, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_MIRROR", serve(tmp_path_factory.mktemp("empty-mirror")))
        patch.setenv("no_proxy", "127.0.0.1", prepend=",")
        default_cache = str(Path(__file__).parent / ".cache")
        patch.setenv("HARNESS_CACHE", os.environ.get("HARNESS_CACHE", default_cache))
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        data = os.environ.get("HARNESS_DATA")
        if data:  # made absolute, since each test runs in a folder of its own
            patch.setenv("HARNESS_DATA", str(Path(data).resolve()))
        yield


@pytest.fixture(autouse=True)
def _run_in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
