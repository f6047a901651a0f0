import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.making import EXAMPLE, ROOT, command, rows_of, small_task


def test_run_prints_a_row_for_each_epoch_and_then_the_table():
    done = command("run", "--task", "iris", "--backend", "chainer", "--plot", "curves.png")
    heading, *epochs = done.stdout.split("\n\n")[0].splitlines()
    assert done.returncode == 0
    assert len(epochs) == 50
    metrics = ["train_loss", "train_accuracy", "test_loss", "test_accuracy"]
    assert heading.split()[:5] == ["epoch", *metrics]
    (row,) = rows_of(done.stdout)
    assert (row["backend"], row["mode"], row["verified"]) == ("chainer 7.8.1", "tuned", "yes")
    assert float(row["accuracy"]) > 0.9
    assert rows_of(next(Path("results/runs").glob("*/table.md")).read_text()) == [row]
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --task irs --backend torch", "Did you mean 'iris'?"),
        ("matrix --backend pytorch", "Did you mean 'torch'?"),
        ("matrix --mode fast", "--mode is 'fast'"),
        ("report nowhere", "nowhere does not exist"),
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, message):
    done = command(*arguments.split())
    assert done.returncode == 2
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1
    assert message in done.stderr


def test_help_imports_nothing_heavy():
    imports = command("--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imports
    assert not re.search("numpy|pandas|pydantic", imports)


def test_list_gives_each_state():
    states = {row["name"]: row["state"] for row in json.loads(command("list", "--json").stdout)}
    assert states["iris"] == states["torch"] == states["cpu"] == "ready"


def test_the_guide_to_ones_own_data_runs_as_written():
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "own-data.md").read_text(), re.DOTALL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", "".join(blocks)],
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": path},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith("barolo,")


def test_the_fixture_reports_training_time_to_pytest_benchmark(monkeypatch):
    # pytest-benchmark switches itself off under xdist.
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    Path("test_mine.py").write_text(
        "def test_mine(benchmark_training):\n"
        f"    benchmark_training({str(small_task())!r}, {str(EXAMPLE)!r}, repeats=2, out='out')"
    )
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--benchmark-json", "times.json"], check=True
    )
    rounds = json.loads(Path("times.json").read_text())["benchmarks"][0]["stats"]["data"]
    records = [json.loads(file.read_text()) for file in Path("out").glob("*.json")]
    assert sorted(rounds) == pytest.approx(sorted(record["train_seconds"] for record in records))


def test_the_wheel_runs_beside_a_users_own_tasks_and_backends():
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        top_folders = {name.split("/")[0] for name in wheel.namelist() if "dist-info" not in name}
        assert top_folders == {"harness"}
        wheel.extractall("site")
    for name in ("tasks.py", "backends.py"):
        Path(name).write_text("raise SystemExit('imported a module of the user')")
    environment = {**os.environ, "PYTHONPATH": str(Path("site").absolute())}
    arguments = ["--task", "iris", "--backend", "chainer", "--epochs", 1, "--out", "out"]
    assert command("run", *arguments, env=environment).returncode == 0
    page = command("report", "out", "--format", "html", env=environment).stdout
    assert "Only chainer (tuned) has a time" in page
