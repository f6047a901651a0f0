"""Initial weights from a file."""

from pathlib import Path

import numpy as np
import pytest

import harness
from tests.making import EXAMPLE, small_task

SHAPES = {"0.kernel": (4, 5), "0.bias": (5,), "1.kernel": (5, 3), "1.bias": (3,)}


def write_weights(file, value=0.5, **changes):
    tensors = {key: np.full(shape, value) for key, shape in SHAPES.items()} | changes
    Path(file).parent.mkdir(exist_ok=True)
    np.savez(file, **{key: tensor for key, tensor in tensors.items() if tensor is not None})
    return str(Path(file).absolute())


def started_from(weights, **options):
    settings = {"model.weights": weights, **options.pop("set", {})}
    return harness.run(small_task(), EXAMPLE, epochs=0, verify=False, set=settings, **options)[0]


def test_the_values_make_the_work_and_no_folder_is_kept():
    first = started_from(write_weights("private/w.npz"), save="model")
    assert all((tensor == 0.5).all() for tensor in np.load("model/weights.npz").values())
    assert "private" not in first.model_dump_json() + Path("model/model.json").read_text()
    assert started_from("model").work == first.work
    assert started_from(write_weights("private/w.npz", 0.25)).work != first.work


def test_a_new_head_is_drawn_and_the_old_one_is_ignored():
    old_head = {"1.kernel": np.ones((5, 9)), "1.bias": None, "2.kernel": np.ones((9, 2))}
    file = write_weights("w.npz", **old_head)
    started_from(file, set={"model.new_layers": [[-1]]}, save="model")
    saved = np.load("model/weights.npz")
    assert (saved["0.kernel"] == 0.5).all()
    assert len(np.unique(saved["1.kernel"])) == 15


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"1.bias": None}, "lacks 1.bias, of 3 numbers.*new_layers"),
        ({"0.kernel": np.ones((5, 4))}, r"0.kernel as 5×4, but the model needs 4×5 \(in, out\)"),
        ({"2.bias": np.ones(3)}, "tensors that the model lacks: 2.bias"),
        ({"1.bias": np.full(3, np.nan)}, "1.bias must hold finite"),
        ({"1.bias": np.array([{}, {}, {}])}, "pickled"),
    ],
)
def test_weights_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(harness.InputError, match=message):
        started_from(write_weights("w.npz", **changes))


def test_other_formats_are_not_read():
    Path("w.pt").write_bytes(b"")
    with pytest.raises(harness.InputError, match=r"must be an \.npz"):
        started_from("w.pt")
