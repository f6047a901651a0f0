import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

import harness
from harness.launch.environments import ready_python
from harness.launch.manifests import find_backend
from tests.making import EXAMPLE, ROOT, plugin, rows_of, small_task


def test_the_documented_backend_is_whole_and_passes_the_probes():
    assert EXAMPLE.read_text() in (ROOT / "docs" / "backends.md").read_text()
    assert len(EXAMPLE.read_text().splitlines()) < 100
    outcomes = {(record.status, record.verified) for record in harness.verify(backend=EXAMPLE)}
    assert outcomes == {("ok", True), ("unsupported", None)}


def test_a_plugin_that_lacks_a_method_is_refused():
    Path("half.py").write_text(EXAMPLE.read_text().replace("def weights(", "def other("))
    with pytest.raises(harness.InputError, match=r"NumpyMlp lacks weights\(\)"):
        harness.run(small_task(), "half.py")


def test_a_worker_gets_the_manifests_variables_for_its_device():
    manifest = """
    [environment]
    ANYWHERE = "{threads} thread"
    [cpu.environment]
    PLACE = "cpu"
    [cuda.environment]
    PLACE = "cuda"
    """
    body = """
    def wait(self):
        self.techniques = [os.environ["ANYWHERE"], os.environ["PLACE"]]
    """
    (record,) = harness.run(small_task(), plugin(body=body, manifest=manifest), threads=1)
    assert record.techniques == ["1 thread", "cpu"]


def test_a_misspelt_manifest_key_is_refused():
    with pytest.raises(harness.InputError, match="Did you mean 'requirements'"):
        harness.run(small_task(), plugin(manifest="requirement = []"))


@pytest.fixture
def versioned(monkeypatch, tmp_path):
    """A backend whose framework has two versions, in a folder that only pip's settings name."""
    Path("wheels").mkdir()
    for version in ("1.0", "2.0"):
        with zipfile.ZipFile(f"wheels/harness_test_toy-{version}-py3-none-any.whl", "w") as wheel:
            info = f"harness_test_toy-{version}.dist-info"
            wheel.writestr(
                f"{info}/METADATA",
                f"Metadata-Version: 2.1\nName: harness-test-toy\nVersion: {version}\n",
            )
            wheel.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{info}/RECORD", "")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    return plugin("toy", manifest='requirements = ["harness-test-toy"]')


def test_two_versions_stand_in_one_table_each_from_its_own_environment(versioned):
    results = harness.matrix(small_task(), [f"{versioned}@1.0", versioned])
    rows = rows_of(harness.report(results))
    assert [row["backend"] for row in rows] == ["toy 2.0", "toy@1.0"]
    assert [row["verified"] for row in rows] == ["yes", "yes"]
    assert [record.backend_version for record in results] == ["1.0", "2.0"]
    assert len(harness.cache()) == 2


def test_a_version_that_does_not_exist_is_refused(versioned):
    with pytest.raises(harness.InputError, match="Check that this version exists"):
        harness.run(small_task(), f"{versioned}@9.9")


def test_offline_installs_nothing(versioned):
    (record,) = harness.run(small_task(), versioned, offline=True)
    assert record.status == "skipped"
    assert harness.cache().empty


def test_a_build_that_was_killed_is_built_again_once_by_two_harnesses(versioned):
    line = [
        sys.executable,
        "-m",
        "harness",
        "run",
        "--task",
        small_task(),
        "--backend",
        versioned,
        "--out",
        "shared",
    ]

    def is_installing():
        return any(Path("cache").glob("environments/*/build-constraints.txt"))

    with subprocess.Popen(line) as killed:
        while not is_installing() and killed.poll() is None:
            time.sleep(0.005)
        os.kill(killed.pid, signal.SIGKILL)
    assert ready_python(find_backend(str(versioned))) is None
    both = [subprocess.Popen(line, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    messages = [process.communicate()[1] for process in both]
    assert sum("Building" in text for text in messages) == 1
    assert [record.verified for record in harness.load("shared")] == [True, True]


def test_a_python_that_cannot_be_had_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", "cache")
    (record,) = harness.run(small_task(), plugin(manifest='python = "==3.99"'))
    assert record.status == "skipped"
    assert "uv python install" in record.reason


def test_an_absent_gpu_is_an_error(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(harness.InputError, match="finds no GPU"):
        harness.run("iris", "torch", device="cuda")
