"""Whether backends computed the same thing, as far as their loss curves show."""

import pytest

import harness
from benchmarks import publish
from harness import Results
from harness.analysis.curves import CurveCheck, check_curves
from harness.analysis.rankings import find_rankings
from harness.render.agreement import agreement
from tests.making import EXAMPLE, command, dense, needs_data, plugin, record, rows_of

FALLING = [1.0, 0.8, 0.6, 0.4]
STALLED = [1.0, 0.8, 0.75, 0.74]
SAME = "All computed the same thing: each passed the proof, and their loss curves agree."


def run(backend, losses=FALLING, **changes):
    history = [{"epoch": epoch, "train_loss": loss} for epoch, loss in enumerate(losses, 1)]
    return record(backend, history=history, **changes)


def said(*records):
    (ranking,) = find_rankings(records)
    return agreement(ranking)


def test_equal_curves_computed_the_same_thing():
    assert said(run("a"), run("b")) == SAME
    assert said(run("a"), run("a", mode="stock")) == SAME
    failed = record("c", status="failed", verified=None)
    assert said(run("a"), run("b"), failed).startswith("All that finished computed the same thing")


@pytest.mark.parametrize("odd", ["a", "z"])
def test_the_backend_that_parts_from_the_others_is_named(odd):
    assert said(run(odd, STALLED), run("b"), run("c")) == (
        "All passed the proof, but they may not have computed the same thing. "
        f"The loss curve of {odd} (tuned) parts from most others from epoch 3 of seed 0: "
        "0.750 against 0.600 for b (tuned), and 0.740 against 0.400 at epoch 4."
    )


def test_of_two_backends_neither_is_blamed_however_many_modes_each_ran():
    assert "curves of a (tuned) and b (tuned) part" in said(run("a", STALLED), run("b"))
    stock = [run("a", STALLED, mode="stock"), run("b", mode="stock")]
    text = said(run("a", STALLED), run("b"), *stock)
    assert "part from epoch 3" in text
    assert "most others" not in text


def test_where_no_two_agree_every_backend_is_named():
    text = said(run("a"), run("b", STALLED), run("c", [1.0, 0.8, 0.3, 0.1]))
    assert all(f"{backend} (tuned)" in text for backend in "abc")
    assert "most others" not in text


def test_a_parting_is_in_the_notes_and_changes_no_verdict():
    text = harness.report(Results([run("a", STALLED), run("b")]))
    assert "- demo: The loss curves of a (tuned) and b (tuned) part from epoch 3" in text
    assert [row["verified"] for row in rows_of(text)] == ["yes", "yes"]
    assert "loss curve" not in harness.report(Results([run("a"), run("b")]))


def test_one_epoch_of_one_seed_is_enough_to_part():
    first_seed = [run("a"), run("b")]
    second_seed = [run("a", repeat=1), run("b", [1.0, 0.7, 0.6, 0.4], repeat=1)]
    assert "from epoch 2 of seed 1: 0.800 against 0.700." in said(*first_seed, *second_seed)


@pytest.mark.parametrize(
    ("loss", "steps", "agrees"),
    [
        (1.05, 10, False),
        (1.05, 1000, True),
        (1.5, 1000, False),
        (1.5, 10**5, True),
        (3, 10**9, False),
    ],
)
def test_the_allowed_drift_widens_with_the_steps_up_to_a_limit(loss, steps, agrees):
    text = said(run("a", [1.0], steps_per_epoch=steps), run("b", [loss], steps_per_epoch=steps))
    assert (text == SAME) == agrees


def test_losses_near_zero_agree_whatever_their_ratio():
    assert said(run("a", [1.0, 1e-4, 0.0]), run("b", [1.0, 1e-6, 1e-7])) == SAME
    assert said(run("a", [0.0, 0.0]), run("b", [0.0, 0.0])) == SAME


def test_instability_is_offered_as_a_cause_only_where_both_curves_jump():
    jumping = run("a", [1.0, 0.5, 0.9, 0.4])
    assert "unstable" in said(jumping, run("b", [1.0, 0.5, 0.3, 0.8]))
    text = said(jumping, run("b"))
    assert "part from epoch 2" in text
    assert "unstable" not in text


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("rate", "expected"), [(0.2, "dropout's random masks"), (0.0, "epoch 3")])
def test_curves_are_not_compared_under_dropout(rate, expected, nested):
    layer = {"type": "dropout", "rate": rate}
    if nested:
        layer = {"type": "residual", "layers": [dense(3), layer]}
    task = {"model": {"layers": [dense(3), layer]}}
    text = said(run("a", STALLED, resolved_task=task), run("b", resolved_task=task))
    assert expected in text
    assert "All computed" not in text


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([run("a"), run("a", repeat=1)], "a (tuned) passed the proof, with no other"),
        ([run("a"), run("b", STALLED, repeat=1)], "there is no seed"),
        ([run("a"), run("b"), run("c", STALLED, repeat=1)], "there is no seed"),
        ([run("a"), run("b"), run("c", [-1.0])], "there is no seed"),
        ([record("a"), record("b")], "the records hold no loss curve"),
    ],
)
def test_what_was_not_compared_is_not_claimed(records, expected):
    text = said(*records)
    assert expected in text
    assert "same thing" not in text


def test_the_published_curves_agree():
    rankings = find_rankings(harness.load(publish.RESULTS / "records"))
    assert [check_curves(ranking) for ranking in rankings] == [CurveCheck()] * 4


def test_three_batches_an_epoch_part_on_iris_and_the_exit_code_stays_0():
    lazy = plugin(
        "lazy",
        """
        def train(self, epochs):
            for _ in epochs:
                for rows in epochs.batches()[:3]:
                    self.step(self.setup.x[rows], self.setup.y[rows])
                epochs.end()
        """,
    )
    backends = f"{EXAMPLE},{plugin('twin')},{lazy}"
    done = command("matrix", "--task", "iris", "--backend", backends, "--no-verify")
    assert done.returncode == 0
    assert done.stdout.count("loss curve") == 1
    assert "The loss curve of lazy (tuned) parts from most others" in done.stdout


@needs_data
@pytest.mark.parametrize(
    ("factor", "first_changed_epoch"),
    [("0.1 ** (epoch // 3)", 4), ("10 if epoch >= 2 else 1", 3)],
)
def test_a_leftover_schedule_parts_on_mobile_price(factor, first_changed_epoch):
    scheduled = plugin(
        "scheduled",
        f"""
        def train(self, epochs):
            for epoch, _ in enumerate(epochs):
                for rows in epochs.batches():
                    before = {{key: tensor.copy() for key, tensor in self.tensors.items()}}
                    self.step(self.setup.x[rows], self.setup.y[rows])
                    for key, tensor in self.tensors.items():
                        tensor[:] = before[key] + ({factor}) * (tensor - before[key])
                epochs.end()
        """,
    )
    sgd = {"train.optimizer": {"type": "sgd", "learning_rate": 0.05}}  # the example has no Adam
    results = harness.matrix("mobile_price", [EXAMPLE, scheduled], epochs=10, set=sgd, verify=False)
    (ranking,) = find_rankings(results)
    (parting,) = check_curves(ranking).partings
    assert parting.first_epoch >= first_changed_epoch
