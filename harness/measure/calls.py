"""`run`, `matrix` and `verify` as Python calls. Their keywords are the command line's options."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.analysis.rankings import find_rankings
from harness.errors import InputError
from harness.measure.options import Options, parse_options
from harness.measure.plan import Plan, make_plan
from harness.measure.resuming import claimed, progress_of, store_plan, stored_plans
from harness.measure.runner import execute, results_folder
from harness.measure.watching import Watcher
from harness.models.saving import check_room
from harness.records.results import Results
from harness.render.charts import Charts
from harness.render.drawing import check_image_name, save_image

Location = str | Path
Choice = Location | Sequence[Location] | None


def run(
    task: Location | None = None,
    backend: Location | None = None,
    *,
    save: Location | None = None,
    plot: Location | None = None,
    **options: Any,
) -> Results:
    """Train one task on one backend.

    `save` is a folder for the model, and `plot` an image file for its learning curves.
    """
    if not options.get("resume") and (task is None or backend is None):
        raise InputError("run needs --task and --backend. `harness list` shows the built-in ones.")
    if plot is not None:
        check_image_name(Path(plot))
    results = _measure(
        task=task,
        backend=backend,
        single=True,
        save=None if save is None else Path(save),
        **options,
    )
    if plot is not None:
        _plot_curves(results, Path(plot))
    return results


def matrix(task: Choice = None, backend: Choice = None, **options: Any) -> Results:
    """Train each task on each backend, in each mode."""
    return _measure(task=task, backend=backend, single=False, save=None, **options)


def verify(
    task: Choice = None, backend: Choice = None, *, mode: Choice = None, **options: Any
) -> Results:
    """Check each backend against the reference, and time nothing. With no task, use the probes."""
    if not task and not options.get("resume"):
        # Probes are short, but should meet the loop that a tuned backend chooses for a long run.
        options["tune_for"] = options.get("tune_for") or "step"
    return matrix(task, backend, mode=mode or ["stock", "tuned"], timed=False, **options)


def _measure(
    *,
    single: bool,
    save: Path | None,
    out: Location | None = None,
    resume: Location | None = None,
    watcher: Watcher | None = None,
    **given: Any,
) -> Results:
    """Start a run or resume those in a folder. `single` allows only one task and one backend."""
    options = parse_options(given)
    watcher = watcher or Watcher()
    if resume is None:
        plans = [(_new_plan(options, single, save), save)]
    elif out or save:
        raise InputError("--resume goes on in its own folder. Leave out --out and --save.")
    else:
        plans = stored_plans(Path(resume), options)

    first_plan, _ = plans[0]
    with results_folder(out or resume, first_plan) as results, contextlib.ExitStack() as locks:
        assert results.folder is not None
        # Every run is locked and checked first, so that a refusal comes before any measuring.
        work = []
        for plan, model_folder in plans:
            locks.enter_context(claimed(plan, results))
            if resume is None:
                store_plan(plan, results.folder, save)
                cells = plan.cells()
            else:
                finished, cells = progress_of(plan, results.folder)
                results += finished
            work.append((plan, cells, model_folder))
        for plan, cells, model_folder in work:
            watcher.planned(plan, cells, results)
            execute(plan, cells, results, watcher, model_folder)
    return results


def _plot_curves(results: Results, file: Path) -> None:
    """Save the first learning curve of each ranking, one above another, if there are any."""
    rankings = find_rankings(results)
    panels = []
    for ranking in rankings:
        curves = Charts(rankings).curves(ranking)
        if curves:
            panels.append(curves[0].spec)
    if panels:
        save_image({"vconcat": panels}, file)


def _new_plan(options: Options, single: bool, save: Path | None) -> Plan:
    if single and (len(options.task) != 1 or len(options.backend) != 1):
        raise InputError("run takes one task and one backend. For several, use matrix.")
    plan = make_plan(options)
    if save is not None:
        if len(plan.cells()) > 1 or options.jobs > 1 or options.cluster:
            raise InputError(
                "--save keeps one model, trained here. "
                "Leave out repeats, lists, --jobs and --cluster."
            )
        check_room(save)
    return plan
