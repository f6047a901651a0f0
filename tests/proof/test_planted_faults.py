"""Each fault goes into a copy of the Chainer backend, and the probes must catch it and name it."""

import shutil
from pathlib import Path

import pytest

import harness
from tests.making import ROOT, command, plugin, rows_of, small_task

MOVED_EPSILON = """
        class Moved(chainer.optimizers.Adam):
            def update(self, *arguments):
                self.eps = spec.epsilon * (1 - spec.beta2 ** (self.t + 1)) ** 0.5
                super().update(*arguments)

        decay = spec.weight_decay * spec.learning_rate
        return Moved(spec.learning_rate, spec.beta1, spec.beta2, spec.epsilon, weight_decay_rate=decay)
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
ADAM, BUILT = '    if spec.type != "sgd":\n', "        return StockUpdater("
FAULTS = {
    "epsilon is added after the bias correction": ("optimizers.py", ADAM, ADAM + MOVED_EPSILON),
    "Chainer's NesterovAG": ("optimizers.py", "(Nesterov if", "(chainer.optimizers.NesterovAG if"),
    "flatten in C, H, W order": (
        "model.py",
        "F.transpose(x, (0, 2, 3, 1)) if x.ndim == 4 else x, (len",
        "x, (len",
    ),
    "odd pixel first": ("model.py", "(0, after - before)", "(after - before, 0)"),
    "the loss is summed": (
        "stock.py",
        "(F.softmax_cross_entropy,",
        "(lambda z, y: F.softmax_cross_entropy(z, y) * len(y),",
    ),
    "last batch is dropped": (
        "stock.py",
        "        optimizer.update(optimizer.target, *self.converter(iterator.next()))",
        "        if len(batch := iterator.next()) == 8:\n"
        "            optimizer.update(optimizer.target, *self.converter(batch))",
    ),
    "the shuffle is ignored": (
        "stock.py",
        "self.waiting or self.epochs.batches()",
        "self.waiting or [np.arange(len(rows)) + 8 * at for at, rows in enumerate(self.epochs.batches())]",
    ),
    "0.bias is never updated": (
        "stock.py",
        BUILT,
        "        self.classifier.predictor[0].b.update_rule.enabled = False\n" + BUILT,
    ),
    "an L2 penalty": ("optimizers.py", ADAM, ADAM + AS_L2),
    "bfloat16": ("model.py", "\nLAYERS:", BFLOAT16),
    "dropout: ": ("model.py", "ratio=layer.rate", "ratio=layer.rate / 2"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_planted_fault_is_caught_and_named(cause):
    name, right, wrong = FAULTS[cause]
    file = Path(shutil.copytree(ROOT / "backends" / "chainer", "faulty"), name)
    assert right in file.read_text()
    file.write_text(file.read_text().replace(right, wrong))
    results = harness.verify(backend="faulty", mode="stock")
    assert any(cause in record.reason for record in results if record.verified is False), [
        record.reason for record in results
    ]


def test_a_mismatch_exits_1_and_is_never_ranked():
    lazy = plugin("lazy", "def step(self, x, y):\n    return 1.0")
    done = command("matrix", "--task", small_task(), "--backend", f"{lazy},{plugin('honest')}")
    assert done.returncode == 1
    assert [(row["× fastest"], row["verified"]) for row in rows_of(done.stdout)] == [
        ("1.00", "yes"),
        ("", "MISMATCH"),
    ]
    assert "step 1, 0.kernel" in done.stdout


def test_skipping_the_proof_is_said():
    assert (
        rows_of(harness.report(harness.run(small_task(), plugin(), verify=False)))[0]["verified"]
        == "not checked"
    )
