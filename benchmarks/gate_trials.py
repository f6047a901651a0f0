"""How often the gate catches a planted slowdown, and how often it fails unchanged code. Run it on a quiet machine."""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import harness
from harness import folders

# Spins for a share of each epoch's own time, before the clock stops.
SLOWED = """

import time


class Slowed(next(kind for kind in Backend.__subclasses__() if kind.__module__ == __name__)):
    def train(self, epochs):
        stop = epochs.stop

        def late(loss=None):
            until = time.perf_counter() + {share} * (time.perf_counter() - epochs._started)
            while time.perf_counter() < until:
                pass
            stop(loss)

        epochs.stop = late
        super().train(epochs)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="iris")
    parser.add_argument("--backend", default="chainer")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--slowdown", type=float, default=0.1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slowed = Path(shutil.copytree(folders.BACKENDS / given.backend, Path(scratch, "slowed")))
        with (slowed / "__init__.py").open("a") as code:
            code.write(SLOWED.format(share=given.slowdown))
        verdicts = Counter[tuple[str, str]]()
        for trial in range(given.trials):
            for name, head in (("slowed", slowed), ("unchanged", given.backend)):
                started, out = time.monotonic(), Path(scratch, f"{name}-{trial}")
                comparison = harness.gate(
                    given.task, given.backend, head, seed=100 * trial, out=out
                )
                verdicts[name, comparison.verdict] += 1
                change, repeats = (
                    comparison.cells[0].checks[0].harm.value,
                    len(harness.load(out)) // 2,
                )
                seconds = time.monotonic() - started
                print(
                    f"{name}: {comparison.verdict}, {change:+.1%}, {repeats} repeats, {seconds:.0f} s",
                    flush=True,
                )
    for (name, verdict), count in sorted(verdicts.items()):
        print(f"{name}: {verdict} in {count} of {given.trials}")


if __name__ == "__main__":
    main()
