"""Each fault goes into a copy of the Chainer backend. The probes must catch it and name it."""

from typing import NamedTuple

import pytest

import harness
from tests.making import changed_backend, command, plugin, rows_of, small_task


class Fault(NamedTuple):
    """A change to one file of the backend: its right text, and the wrong text that replaces it."""

    file: str
    right: str
    wrong: str


MOVED_EPSILON = """
    class Moved(chainer.optimizers.Adam):
        def update(self, *arguments):
            self.eps = spec.epsilon * (1 - spec.beta2 ** (self.t + 1)) ** 0.5
            super().update(*arguments)

    decay = spec.weight_decay * spec.learning_rate
    return Moved(
        spec.learning_rate, spec.beta1, spec.beta2, spec.epsilon, weight_decay_rate=decay
    )
"""
AS_L2 = """
    class Coupled(chainer.optimizers.Adam):
        def setup(self, link):
            super().setup(link).add_hook(chainer.optimizer_hooks.WeightDecay(spec.weight_decay))
            return self

    return Coupled(spec.learning_rate, spec.beta1, spec.beta2, spec.epsilon)
"""
BFLOAT16 = """
class Rounded(L.Linear):
    def forward(self, x):
        def rounded(value):
            array = chainer.as_array(value)
            return value + (((array.view("u4") + 0x8000) & 0xFFFF0000).view("f4") - array)

        return F.linear(rounded(x), rounded(self.W), self.b)


L.Linear = Rounded
LAYERS:"""
UNSHUFFLED_BATCHES = """[
    np.arange(len(rows)) + 8 * index for index, rows in enumerate(self.epochs.batches())
]"""
FROZEN_BIAS = "        self.classifier.predictor[0].b.update_rule.enabled = False\n"

# Lines of the backend, at which the code above is put in.
ADAM_BRANCH = "def _adam(spec: Optimizer) -> chainer.Optimizer:\n"
RETURN_UPDATER = "        return StockUpdater("
UPDATE = "optimizer.update(optimizer.target, x, y)"

# By the words that the mismatch's reason must contain.
FAULTS = {
    "epsilon is added after the bias correction": Fault(
        "optimizers.py", ADAM_BRANCH, ADAM_BRANCH + MOVED_EPSILON
    ),
    "Chainer's NesterovAG": Fault(
        "optimizers.py", "return Nesterov(", "return chainer.optimizers.NesterovAG("
    ),
    "flatten in C, H, W order": Fault("model.py", "x = F.transpose(x, (0, 2, 3, 1))", "pass"),
    "odd pixel first": Fault("model.py", "(0, after - before)", "(after - before, 0)"),
    "the loss is summed": Fault(
        "stock.py",
        "(F.softmax_cross_entropy,",
        "(lambda z, y: F.softmax_cross_entropy(z, y) * len(y),",
    ),
    "last batch is dropped": Fault("stock.py", UPDATE, f"if len(y) == 8: {UPDATE}"),
    "the shuffle is ignored": Fault("stock.py", "self.epochs.batches()", UNSHUFFLED_BATCHES),
    "0.bias is never updated": Fault("stock.py", RETURN_UPDATER, FROZEN_BIAS + RETURN_UPDATER),
    "an L2 penalty": Fault("optimizers.py", ADAM_BRANCH, ADAM_BRANCH + AS_L2),
    "bfloat16": Fault("model.py", "\nLAYERS:", BFLOAT16),
    "dropout: ": Fault("model.py", "ratio=layer.rate", "ratio=layer.rate / 2"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_planted_fault_is_caught_and_named(cause):
    results = harness.verify(backend=changed_backend("chainer", FAULTS[cause]), mode="stock")

    mismatch_reasons = [record.reason for record in results if record.verified is False]
    all_reasons = [record.reason for record in results]
    assert any(cause in reason for reason in mismatch_reasons), all_reasons


def test_a_mismatch_exits_1_and_is_never_ranked():
    lazy = plugin("lazy", "def step(self, x, y):\n    return 1.0")
    honest = plugin("honest")
    done = command("matrix", "--task", small_task(), "--backend", f"{lazy},{honest}")
    assert done.returncode == 1
    shown = [(row["× fastest"], row["verified"]) for row in rows_of(done.stdout)]
    assert shown == [("1.00", "yes"), ("", "MISMATCH")]
    assert "step 1, 0.kernel" in done.stdout


def test_skipping_the_proof_is_said():
    results = harness.run(small_task(), plugin(), verify=False)
    rows = rows_of(harness.report(results))
    assert rows[0]["verified"] == "not checked"
