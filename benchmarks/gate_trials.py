"""How often the gate catches a planted slowdown, and how often it fails unchanged code.

Run it on a quiet machine.
"""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import harness
from harness import folders

# Appended to a copy of the backend. It busy-waits for a share of each epoch's own time, just before
# the clock stops.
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


def slowed_copy(backend: str, share: float, folder: Path) -> Path:
    """Copy a built-in backend to `folder`, and make each of its epochs longer by `share`."""
    shutil.copytree(folders.BACKENDS / backend, folder)
    with (folder / "__init__.py").open("a") as code:
        code.write(SLOWED.format(share=share))
    return folder


def main() -> None:
    """Run the gate many times on a slowed and on an unchanged backend, and count its verdicts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="iris")
    parser.add_argument("--backend", default="chainer")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--slowdown", type=float, default=0.1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slowed = slowed_copy(given.backend, given.slowdown, Path(scratch, "slowed"))
        verdicts: Counter[tuple[str, str]] = Counter()
        for trial in range(given.trials):
            for name, head in (("slowed", slowed), ("unchanged", given.backend)):
                out = Path(scratch, f"{name}-{trial}")
                started = time.monotonic()
                comparison = harness.gate(
                    given.task, given.backend, head, seed=100 * trial, out=out
                )
                verdicts[name, comparison.verdict] += 1
                time_check = comparison.cells[0].checks[0]
                repeats = len(harness.load(out)) // 2
                seconds = time.monotonic() - started
                print(
                    f"{name}: {comparison.verdict}, {time_check.harm.value:+.1%}, "
                    f"{repeats} repeats, {seconds:.0f} s",
                    flush=True,
                )
    for (name, verdict), count in sorted(verdicts.items()):
        print(f"{name}: {verdict} in {count} of {given.trials}")


if __name__ == "__main__":
    main()
