"""What is on the clock, in training and in inference."""

import pytest

import harness
from tests.making import changed_backend, plugin, small_task

# For each backend, the object and the function that one call of `outputs` must not need.
CHORES = {
    "torch": ("torch.nn.Module", "train"),  # eval() calls it too
    "jax": ("jax", "device_put"),
    "sklearn": ("MLPRegressor", "__init__"),
}
WATCHED_OUTPUTS = """
    def outputs(self, x):
        from unittest import mock

        self.unwatched_outputs(x)
        with mock.patch.object({}, {!r}, side_effect=AssertionError("a chore in each call")):
            return self.unwatched_outputs(x)

    def unwatched_outputs("""


@pytest.mark.parametrize("name", CHORES)
def test_repeated_inference_does_only_the_frameworks_work(name):
    edit = ("__init__.py", "\n    def outputs(", WATCHED_OUTPUTS.format(*CHORES[name]))
    (record,) = harness.run(small_task(), changed_backend(name, edit))
    assert record.verified is True, record.reason


def test_starting_the_device_is_not_on_the_clock():
    body = """
        @classmethod
        def start_device(cls, setup):
            real = time.perf_counter
            time.perf_counter = lambda: real() + 1e6
            cls.started = ["started"]

        def __init__(self, setup):
            super().__init__(setup)
            self.techniques = self.started
    """
    (record,) = harness.run(small_task(), plugin(body=body))
    assert record.techniques == ["started"]
    assert 0 < record.train_seconds < 1e6
