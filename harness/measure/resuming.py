"""--resume: stores a run's options so that it can go on later, unless its work has changed."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from harness.errors import InputError
from harness.launch.environments import installed_versions, ready_python
from harness.launch.processes import usable_cores
from harness.launch.workers import UNFINISHED_PROOF
from harness.measure.options import Options
from harness.measure.plan import Cell, Plan, make_plan
from harness.measure.runner import record_file
from harness.records.machine import this_machine
from harness.records.record import Record, differences, flatten
from harness.records.results import Results
from harness.records.store import load, local_folder, read_records, write_whole
from harness.task.files import built_in_tasks, default_tasks

# Stored plans hold paths, so they have a hidden folder that stays out of what people publish.
PLANS = ".plans"
MAY_CHANGE = ("timeout", "cluster", "offline")  # the only options that --resume accepts


class StoredPlan(BaseModel):
    """A .plan file: a run's options, and the folder for its model."""

    format: Literal[1] = 1
    options: Options
    save: Path | None = None


def store_plan(plan: Plan, folder: Path, save: Path | None) -> None:
    """Write the run's .plan file.

    Default tasks and backends are named, and paths are made absolute, so that the file means the
    same later and from any folder.
    """
    tasks = plan.options.task
    if not tasks and plan.options.timed:
        tasks = default_tasks()
    references = {
        "task": [_task_reference(name) for name in tasks],
        "backend": [plugin.reference for plugin in plan.plugins],
    }
    stored = StoredPlan(
        options=plan.options.model_copy(update=references),
        save=None if save is None else save.absolute(),
    )
    file = local_folder(folder / PLANS) / f"{plan.run_id}.plan"
    write_whole(file, stored.model_dump_json(indent=1))


def _task_reference(name: str) -> str:
    return name if name in built_in_tasks() else str(Path(name).absolute())


def stored_plans(folder: Path, given: Options) -> list[tuple[Plan, Path | None]]:
    """Return the plan of each run to resume in the folder, and where it saves its model."""
    defaults = Options()
    changes = {name: value for name, value in given if value != getattr(defaults, name)}
    for name in changes:
        if name not in MAY_CHANGE:
            flag = "--" + name.replace("_", "-")
            raise InputError(f"--resume takes its options from the folder. Leave out {flag}.")

    files = sorted((folder / PLANS).glob("*.plan"), key=lambda file: file.stat().st_mtime)
    if not files:
        raise InputError(
            f"{folder} holds no run to resume: it has no {PLANS} folder. "
            f"Start one with --out {folder}."
        )
    # A finished run's task may have changed since, and that must not block an unfinished run.
    unfinished = [file for file in files if not file.with_suffix(".done").exists()]
    plans = []
    for file in unfinished or files:
        try:
            stored = StoredPlan.model_validate_json(file.read_bytes())
        except ValidationError:
            raise InputError(
                f"{file} is damaged, or from a newer harness. Start the run again with --out."
            ) from None
        plan = make_plan(stored.options.model_copy(update=changes))
        plans.append((replace(plan, run_id=file.stem), stored.save))
    return plans


@contextlib.contextmanager
def claimed(plan: Plan, results: Results) -> Iterator[None]:
    """Lock the run against other harnesses, and mark it done if it leaves nothing to resume."""
    assert results.folder is not None
    folder = results.folder
    lock = FileLock(local_folder(folder / PLANS) / f"{plan.run_id}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another harness is still running in {folder}. Let it finish, or stop it."
        ) from None
    try:
        yield
        if all(_is_finished(record) for record in results if record.run_id == plan.run_id):
            (folder / PLANS / f"{plan.run_id}.done").touch()
    except InputError:
        # A run that was refused before its first record was a mistake, and is not to be resumed.
        has_records = any(record_file(folder, plan, cell).exists() for cell in plan.cells())
        if not has_records:
            (folder / PLANS / f"{plan.run_id}.plan").unlink(missing_ok=True)
        raise
    finally:
        lock.release()


def progress_of(plan: Plan, folder: Path) -> tuple[list[Record], list[Cell]]:
    """Return the records to keep, and the cells whose records are missing or must be replaced.

    Raises InputError if a record to keep was measured under conditions that have since changed.
    """
    finished = []
    remaining = []
    versions_by_backend: dict[str, dict[str, str]] = {}
    for cell in plan.cells():
        record = _finished_record(record_file(folder, plan, cell))
        if record is None:
            remaining.append(cell)
            continue
        finished.append(record)
        versions: dict[str, str] = {}
        if record.versions:
            backend = cell.plugin.name
            if backend not in versions_by_backend:
                versions_by_backend[backend] = _current_versions(plan, cell, record)
            versions = versions_by_backend[backend]
        _refuse_changes(folder, record, _current_conditions(plan, cell, versions))
    _refuse_renamed_tasks(plan, folder)
    return finished, remaining


def _finished_record(file: Path) -> Record | None:
    """Read a record, unless it is missing or damaged, or its cell did not get to its end."""
    try:
        (record,) = read_records(file)
    except InputError:
        return None
    return record if _is_finished(record) else None


def _is_finished(record: Record) -> bool:
    if record.is_inconclusive and (record.reason or "").startswith(UNFINISHED_PROOF):
        return False
    return record.status in ("ok", "unsupported")


def _current_versions(plan: Plan, cell: Cell, record: Record) -> dict[str, str]:
    """Return today's versions of the record's packages, if they can be found on this machine."""
    python = ready_python(cell.plugin, plan.options.device)
    if python is None or not plan.options.runs_here:
        return {}
    packages = [name for name in record.versions if name != "python"]
    return installed_versions(python, packages)


def _refuse_renamed_tasks(plan: Plan, folder: Path) -> None:
    task_names = {workload.task.name for workload in plan.workloads}
    for record in _records_in(folder):
        if record.run_id == plan.run_id and record.task not in task_names:
            raise InputError(
                f"cannot resume {folder}: the task {record.task!r} now has another name. Undo that."
            )


def _records_in(folder: Path) -> list[Record]:
    try:
        return load(folder)
    except InputError:
        return []


def _current_conditions(plan: Plan, cell: Cell, versions: dict[str, str]) -> dict[str, Any]:
    """Return what the cell would run under now, by the names that the error message uses."""
    digest = plan.checkouts[cell.plugin.name].digest(cell.plugin)
    now: dict[str, Any] = {"the backend's code": digest, **versions}
    if cell.workload.examples:
        now["task"] = cell.workload.task.without_folders().model_dump(exclude_none=True)
        now["the data's fingerprint"] = cell.workload.examples.fingerprint
        now["the weights' fingerprint"] = cell.workload.weights_fingerprint
    if plan.options.runs_here:
        cores_per_job = len(usable_cores()) // plan.options.jobs
        now["machine"] = str(this_machine())
        now["threads"] = cell.threads or cores_per_job
    return now


def _refuse_changes(folder: Path, record: Record, now: dict[str, Any]) -> None:
    recorded = {
        # What follows a plus stands for code that only running the backend reveals.
        "the backend's code": (record.backend_digest or "").partition("+")[0],
        "the data's fingerprint": record.data_fingerprint,
        "the weights' fingerprint": record.weights_fingerprint,
        "task": record.resolved_task,
        "machine": str(record.machine),
        "threads": record.threads,
        **record.versions,
    }
    then = {key: recorded.get(key) for key in now}  # only what is known now can be compared
    changed = differences(flatten(then), flatten(now))
    if changed:
        raise InputError(
            f"cannot resume {folder}: since {record.task} ran on {record.backend}, {changed}. "
            "Undo that, or start again in another folder."
        )
