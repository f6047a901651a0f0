"""Runs the proof many times on correct backends, where a mismatch is a false alarm.

Every built-in task must be verified. A random model may be inconclusive, as some have a tensor
whose gradient nearly cancels. Those are listed.

Too slow for the test suite: `make random-models` and `make false-alarms` run it.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import harness
from harness.launch.manifests import built_in_backends
from harness.task.files import default_tasks
from tests.random_models import write_random_task
from tests.random_modern_models import write_modern_task

RANDOM_MODELS = 200
VERIFY_SEEDS = 20
FULL_SEEDS = 3
SMALL_TASKS = ["iris", "diabetes", "digits", "mobile_price", "churn"]


def random_models(write, backend, folder, **options) -> Iterator[tuple[str, harness.Results]]:
    """Each model is trained and proved. The mode changes every eight seeds."""
    loops = [("stock", "total"), ("tuned", "total"), ("stock", "total"), ("tuned", "step")]
    for index, (mode, tune_for) in enumerate(loops):
        seeds = [seed for seed in range(RANDOM_MODELS) if seed // 8 % len(loops) == index]
        tasks = [write(folder, seed) for seed in seeds]
        results = harness.matrix(tasks, backend, mode=mode, tune_for=tune_for, **options)
        yield f"random models, {mode} for {tune_for}", results


def built_in(backend, folder, **options) -> Iterator[tuple[str, harness.Results]]:
    """`verify` on every built-in task, and the small ones in full."""
    yield "verify", harness.verify(default_tasks(), backend, repeats=VERIFY_SEEDS, **options)
    modes = ["stock", "tuned"]
    yield "in full", harness.matrix(SMALL_TASKS, backend, mode=modes, repeats=FULL_SEEDS, **options)


def report(title, results, *, may_be_inconclusive):
    """Print a summary and each false alarm, and give their number."""
    cells = [record for record in results if record.status != "unsupported"]
    alarms = [record for record in cells if not record.verified]
    worst = max((record.verification_error or 0 for record in cells), default=0)
    coarsest = max((record.verification_resolution or 0 for record in cells), default=0)
    print(
        f"{title}: {len(cells)} cells, {len(alarms)} not verified, "
        f"worst error {worst:.2f} of the tolerance, coarsest resolution {coarsest:.2%}",
        flush=True,
    )
    for record in alarms:
        print(f"  {record.task}, {record.mode}, seed {record.seed}: {record.reason}", flush=True)
    allowed = [record for record in alarms if record.is_inconclusive and may_be_inconclusive]
    return len(alarms) - len(allowed)


def main():
    suites = {
        "random": partial(random_models, write_random_task),
        "modern": partial(random_models, write_modern_task),
        "built-in": built_in,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("backends", nargs="*", default=built_in_backends())
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    alarms = 0
    for backend in arguments.backends:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            suite = suites[arguments.suite]
            for title, results in suite(backend, folder, out=folder / "out", jobs=arguments.jobs):
                alarms += report(
                    f"{backend}, {title}",
                    results,
                    may_be_inconclusive=arguments.suite != "built-in",
                )
    sys.exit(1 if alarms else 0)


if __name__ == "__main__":
    main()
