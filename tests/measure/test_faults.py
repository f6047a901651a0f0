import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from tests.chaos import kill_and_resume, start, survivors, wait_until
from tests.making import command, plugin, rows_of, small_task

# For each fault: words that its record's reason must hold, and the body of `train` that causes it.
FAULTS = {
    "SIGSEGV": "import ctypes; ctypes.string_at(0)",
    "timed out": "time.sleep(600)",
    "out of memory": (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32)); np.ones(2**33)"
    ),
    "runs out of memory": "os.kill(os.getpid(), signal.SIGKILL)",
    "flooded its output": "while True: print('x' * 2**20)",
    "diverged": "self.tensors['0.bias'] *= np.nan; epochs.end()",
    "exited with code 0": "os._exit(0)",
    "ZeroDivisionError": "1 / 0",
    "ended 0 epochs": "pass",
}
HANGS = """
def train(self, epochs):
    if os.path.exists("hang"):
        import subprocess
        # This child stands for a compiler that a framework has started.
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", __file__])
        open("hanging", "w").close()
        time.sleep(600)
    super().train(epochs)
"""


@pytest.mark.parametrize("fork", ["true", "false"])
def test_each_fault_fails_its_own_cell_with_its_cause_and_log(fork):
    faulty = [
        plugin(f"fault{index}", f"def train(self, epochs):\n    {code}", f"fork = {fork}")
        for index, code in enumerate(FAULTS.values())
    ]
    backends = ",".join(map(str, [*faulty, plugin("sound", "print('chatter')")]))
    done = command(
        "matrix",
        "--task",
        small_task(),
        "--backend",
        backends,
        "--timeout",
        5,
        "--json",
        "--out",
        "out",
    )
    *failed, sound = json.loads(done.stdout)
    assert done.returncode == 3
    assert sound["verified"]
    for cause, record in zip(FAULTS, failed, strict=True):
        assert record["status"] == "failed"
        assert cause in record["reason"]
        assert record["train_seconds"] is None
        assert Path("out", record["log"]).stat().st_size <= 2**20


def hanging_run(*more, **options):
    """Start a run of two backends, and wait until the first has ended and the second hangs."""
    Path("hang").touch()
    backends = f"{plugin('first')},{plugin('second', HANGS, 'fork = true')}"
    process = start("--task", small_task(), "--backend", backends, "--out", "out", *more, **options)
    wait_until(lambda: Path("hanging").exists(), process)
    return process


def test_ctrl_c_prints_the_table_so_far_and_the_command_that_resumes():
    process = hanging_run(
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with pytest.raises(harness.InputError, match="still running"):
        harness.matrix(resume="out")
    process.send_signal(signal.SIGINT)
    table, messages = process.communicate()
    assert process.returncode == 130
    assert not survivors(Path.cwd())
    assert [row["backend"] for row in rows_of(table)] == ["first"]
    Path("hang").unlink()
    suggested_arguments = messages.split("python -m harness")[-1].split()
    records = json.loads(command(*suggested_arguments, "--json").stdout)
    verified = [(record["backend"], record["verified"]) for record in records]
    assert verified == [("first", True), ("second", True)]


@pytest.mark.parametrize("options", [(), ("--cluster", "local")])
def test_kill_9_leaves_no_worker_and_no_compiler(options):
    process = hanging_run(*options)
    process.kill()
    process.wait()
    assert not survivors(Path.cwd())


def test_random_kills_lose_nothing():
    assert kill_and_resume(kills=3, seed=0) >= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: small_task(batch_size=5), "task.train.batch_size was 4 and is 5"),
        (lambda: small_task(rows=33), "the data's fingerprint was"),
        (lambda: plugin(body="other = 1"), "the backend's code was"),
    ],
)
def test_resume_refuses_to_mix_changed_work(change, message):
    harness.matrix(small_task(), plugin(), out="out")
    change()
    with pytest.raises(harness.InputError, match=message):
        harness.matrix(resume="out")


def test_resume_measures_a_damaged_record_again_and_leaves_the_others(monkeypatch):
    results = harness.matrix(small_task().name, plugin().name, repeats=2, out="out")
    folder = results.folder.absolute()
    damaged, whole = sorted(folder.glob("*.json"))
    damaged.write_text("{")
    before = whole.read_bytes()
    monkeypatch.chdir("plug")
    assert len(harness.matrix(resume=folder)) == 2
    assert whole.read_bytes() == before
    assert not harness.load(folder).problems


def test_out_never_destroys_earlier_results():
    for _ in range(2):
        harness.run(small_task(), plugin(), out="out")
    assert rows_of(Path("out/table.md").read_text())[0]["runs"] == "2"


def test_a_full_disk_is_a_clear_error_and_leaves_no_partial_record():
    def fill_at_6_kb():  # room for the data and the job, but not for a record of 100 epochs
        resource.setrlimit(resource.RLIMIT_FSIZE, (6_000, 6_000))

    arguments = (
        "run",
        "--task",
        small_task(epochs=100),
        "--backend",
        plugin(),
        "--out",
        "out",
        "--no-verify",
    )
    done = command(
        *arguments, preexec_fn=fill_at_6_kb, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert done.returncode != 0
    assert "File too large" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert [record.status for record in harness.matrix(resume="out")] == ["ok"]
    assert not harness.load("out").problems
    assert not any(Path("out").glob(".*.partial"))


def test_a_folder_that_cannot_be_made_is_a_clear_error():
    Path("file").touch()
    done = command("run", "--task", small_task(), "--backend", plugin(), "--out", "file/out")
    assert done.returncode == 2
    assert done.stderr.strip() == "error: file/out/logs: Not a directory."


def test_a_finished_run_or_a_mistaken_one_does_not_hold_up_the_next():
    harness.run(small_task(), plugin(), out="out")
    Path("bad.py").touch()
    with pytest.raises(harness.InputError):
        harness.run(small_task(), "bad.py", out="out")
    Path("broken").touch()
    flaky = plugin("flaky", "def wait(self):\n    assert not os.path.exists('broken')")
    harness.report(harness.run(small_task(epochs=3), flaky, out="out"), out="out/copy.json")
    Path("broken").unlink()
    harness.matrix(resume="out")
    assert [record.status for record in harness.load("out")] == ["ok", "ok"]
