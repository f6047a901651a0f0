"""`run`, `matrix` and `verify`, as Python calls. Their keywords are the command line's options."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.measure.options import parse_options
from harness.measure.plan import make_plan
from harness.measure.runner import execute
from harness.measure.watching import Watcher
from harness.models.saving import check_room
from harness.records.results import Results

Location = str | Path
Choice = Location | Sequence[Location] | None


def run(
    task: Location,
    backend: Location,
    *,
    save: Location | None = None,
    out: Location | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Results:
    """Train one task on one backend. `save` is a folder for the model."""
    plan = make_plan(parse_options({"task": task, "backend": backend, **options}))
    if len(plan.options.task) != 1 or len(plan.options.backend) != 1:
        raise InputError("run takes one task and one backend. For several, use matrix.")
    if save is not None:
        if sum(map(len, plan.rounds())) > 1:
            raise InputError("--save keeps one model, but this is several trainings. Leave out repeats and lists.")
        check_room(Path(save))
    return execute(plan, _path(out), watcher or Watcher(), _path(save))


def matrix(
    task: Choice = None,
    backend: Choice = None,
    *,
    out: Location | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Results:
    """Train each task on each backend, in each mode."""
    plan = make_plan(parse_options({"task": task, "backend": backend, **options}))
    return execute(plan, _path(out), watcher or Watcher())


def verify(task: Choice = None, backend: Choice = None, *, mode: Choice = None, **options: Any) -> Results:
    """Check each backend against the reference, and time nothing. With no task, use the probes."""
    return matrix(task, backend, mode=mode or ["stock", "tuned"], timed=False, **options)


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location)
