"""The exit codes and the progress lines that follow from a proof."""

import io
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import harness
from harness import Results
from harness.cli import app, progress
from harness.measure.options import parse_options
from harness.measure.plan import make_plan
from tests.making import EXAMPLE, record, small_task

INCONCLUSIVE = {"verified": None, "reason": "the proof timed out"}
UNTIMED = {"train_seconds": None, "epoch_seconds": []}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def plan():
    return make_plan(parse_options({"task": small_task(), "backend": EXAMPLE, "repeats": 2}))


def started_progress(plan):
    watcher = progress.Progress(announce=False)
    watcher.planned(plan, plan.cells(), Results())
    watcher.started(plan.cells()[0])
    return watcher


@pytest.mark.parametrize(
    ("command", "other_cell", "code"),
    [
        ("run", {}, 0),
        ("matrix", {}, 0),
        ("verify", {}, 4),
        ("verify", {"status": "failed", "verified": None}, 3),
        ("verify", {"verified": False}, 1),
    ],
)
def test_only_verify_exits_4_on_an_inconclusive_proof(command, other_cell, code, monkeypatch):
    results = Results([record("a", **INCONCLUSIVE), record("b", **other_cell)])
    monkeypatch.setattr(harness, command, lambda **options: results)
    done = CliRunner().invoke(app, [command])
    assert done.exit_code == code
    assert "inconclusive: the proof timed out" in done.stdout


@pytest.mark.parametrize(
    ("changes", "ending"), [({}, ": 1.00 s, proof inconclusive\n"), (UNTIMED, ": inconclusive\n")]
)
def test_progress_names_an_inconclusive_cell(changes, ending, plan, capsys):
    with started_progress(plan) as watcher:
        watcher.measured(plan.cells()[0], record(**INCONCLUSIVE, **changes))
    assert capsys.readouterr().err.endswith(ending)


def test_a_log_gets_a_line_of_a_slow_proof_every_ten_seconds(plan, capsys, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def logged(watcher, moments):
        for moment in moments:
            clock.now = moment
            watcher.proof_progressed(f"proof: at {moment}")
        return [line.split(": ", 1)[1] for line in capsys.readouterr().err.splitlines()]

    with started_progress(plan) as watcher:
        assert logged(watcher, [100, 105, 111, 115, 122]) == ["proof: at 111", "proof: at 122"]
        watcher.started(plan.cells()[1])
        assert logged(watcher, [200, 201, 209]) == []


def test_a_terminal_shows_each_step_of_the_proof_on_the_bar(plan, monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    with started_progress(plan) as watcher:
        watcher.proof_progressed("proof: step 2 of 5")
    assert "tuned: proof: step 2 of 5 |" in terminal.getvalue()
    assert "\n" not in terminal.getvalue()
