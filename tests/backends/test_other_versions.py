"""Other versions of Python and of the frameworks. A technique that they cannot use is left out."""

import sys

import pytest

import harness
from tests.making import changed_backend, small_task

OPTIMIZERS = {
    "sgd": {"type": "sgd"},
    "momentum": {"type": "sgd", "momentum": 0.9},
    "nesterov": {"type": "sgd", "momentum": 0.9, "nesterov": True},
    "adamw": {"type": "adamw", "learning_rate": 0.01, "weight_decay": 0.1},
}


def after_importing(backend, code):
    """Copy a backend, with code that changes its framework once that is imported."""
    line = f"\nclass {backend.title()}(Backend):"
    return changed_backend(backend, ("__init__.py", line, f"\n{code}\n{line}"))


def techniques_of(backend):
    (record,) = harness.run(small_task(), backend, tune_for="step")
    assert record.verified is True, record.reason
    return record.techniques


def test_pytorch_as_installed_uses_all_that_it_can():
    techniques = techniques_of("torch")
    assert "fused-update" in techniques
    assert ("traced-step" in techniques) == (sys.version_info < (3, 14))


@pytest.mark.parametrize(
    "change",
    [
        "del torch.jit.script",
        "del torch.fx.experimental.proxy_tensor.make_fx",
        "import sys; sys.version_info = (3, 14, 0)",
    ],
)
def test_pytorch_trains_without_torchscript(change):
    techniques = techniques_of(after_importing("torch", change))
    assert "traced-step" not in techniques
    assert "fused-update" in techniques


def test_pytorch_trains_without_its_private_kernels():
    change = "del torch._fused_sgd_, torch._foreach_add_; torch._fused_adam_ = lambda other: None"
    tasks = [small_task(name, optimizer=optimizer) for name, optimizer in OPTIMIZERS.items()]
    results = harness.matrix(tasks, after_importing("torch", change), tune_for="step")
    assert [record.verified for record in results] == [True] * 4
    assert not any("fused-update" in record.techniques for record in results)


def test_jax_trains_without_a_flag():
    edit = ("__init__.py", "jax_cpu_enable_async_dispatch", "jax_flag_of_another_version")
    assert "one-thread" in techniques_of(changed_backend("jax", edit))


def test_keras_is_told_each_epochs_length_as_its_older_versions_need():
    call = "        self.model.fit(data,"
    check = f"        assert int(data.cardinality()) == len(epochs.batches())\n{call}"
    backend = changed_backend("keras", ("fitting.py", call, check))
    (record,) = harness.run(small_task(optimizer=OPTIMIZERS["adamw"]), backend, mode="stock")
    assert record.verified is True, record.reason
