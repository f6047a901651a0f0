"""The proof never passes by default, and never costs a finished training its record."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import harness
from tests.making import command, dense, plugin, rows_of, small_task

TINY_RATE = {"type": "sgd", "learning_rate": 1e-9}


def failing_in_proof(line):
    """A backend that trains rightly, and then runs this line when the proof loads other weights."""
    body = f"""
        def load(self, weights):
            if hasattr(self, "tensors"):
                {line}
            self.tensors = weights
    """
    return plugin("fragile", body)


def test_updates_too_small_to_see_are_inconclusive():
    task = small_task(optimizer=TINY_RATE)
    done = command("run", "--task", task, "--backend", plugin(), "--save", "model")
    assert done.returncode == 0
    assert rows_of(done.stdout)[0]["verified"] == "inconclusive"
    assert "float32's rounding" in done.stdout
    assert Path("model/weights.npz").exists()
    assert command("verify", "--task", task, "--backend", plugin()).returncode == 4


def test_a_backend_that_does_not_repeat_itself_is_not_verified():
    body = """
        def train(self, epochs):
            for _ in epochs:
                for rows in np.random.RandomState().permutation(epochs.order).reshape(-1, 4):
                    self.step(self.setup.x[rows], self.setup.y[rows])
                epochs.end()
    """
    (record,) = harness.run(small_task(), plugin(body=body))
    assert record.status == "ok"
    assert not record.verified
    assert "end elsewhere" in record.reason


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("raise MemoryError", "ran out of memory"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "SIGKILL"),
        ("raise RuntimeError('broken')", "RuntimeError: broken"),
        ("time.sleep(600)", "timed out"),
    ],
)
def test_a_proof_that_dies_leaves_the_record_and_the_matrix_goes_on(line, words):
    backends = [failing_in_proof(line), plugin("sound")]
    fragile, sound = harness.matrix(small_task(), backends, timeout=8)
    assert fragile.is_inconclusive
    assert words in fragile.reason
    assert fragile.test_loss == sound.test_loss
    assert len(fragile.epoch_seconds) == 2
    assert sound.verified is True


def test_an_interrupted_proof_leaves_the_record_and_resuming_proves_it():
    backend = failing_in_proof("while os.path.exists('hold'): time.sleep(0.05)")
    Path("hold").touch()
    line = ["run", "--task", small_task(), "--backend", backend, "--out", "out"]
    with subprocess.Popen([sys.executable, "-m", "harness", *line]) as process:
        while process.poll() is None and not list(Path("out").glob("*.json")):
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    (kept,) = harness.load("out")
    assert kept.is_inconclusive
    assert len(kept.epoch_seconds) == 2

    Path("hold").unlink()
    assert [record.verified for record in harness.matrix(resume="out")] == [True]


def test_verify_asks_a_heavy_model_for_at_most_40_steps():
    body = """
        def step(self, x, y):
            with open("steps", "a") as file:
                file.write(".")
            return super().step(x, y)
    """
    task = small_task(rows=8_000, batch_size=256, epochs=3)
    wide = {"model.layers": [[dense(1_200), dense(1_200), dense(3)]]}  # two billion FLOPs a step
    (record,) = harness.verify(task, plugin(body=body), mode="stock", set=wide)
    assert record.verified is True, record.reason
    assert len(Path("steps").read_text()) == 39
