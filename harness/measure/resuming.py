"""Keeps what a run was asked, so that it can go on later, and refuses to go on with anything that has changed."""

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
from harness.measure.options import Options
from harness.measure.plan import Cell, Plan, make_plan
from harness.measure.runner import record_file
from harness.records.machine import this_machine
from harness.records.record import Record, differences, flatten
from harness.records.results import Results
from harness.records.store import load, local_folder, read_records, write_whole
from harness.task.files import built_in_tasks

PLANS = ".plans"  # they hold paths, so they stay out of what people publish
MAY_CHANGE = ("timeout", "cluster", "offline")


class StoredPlan(BaseModel):
    format: Literal[1] = 1
    options: Options
    save: Path | None = None


def store_plan(plan: Plan, folder: Path, save: Path | None) -> None:
    """With the defaults filled in and whole paths, so that it means the same later, from any folder."""
    tasks = plan.options.task or (built_in_tasks() if plan.options.timed else [])
    named = {
        "task": [
            name if name in built_in_tasks() else str(Path(name).absolute()) for name in tasks
        ],
        "backend": [plugin.reference for plugin in plan.plugins],
    }
    stored = StoredPlan(
        options=plan.options.model_copy(update=named), save=save and save.absolute()
    )
    write_whole(
        local_folder(folder / PLANS) / f"{plan.run_id}.plan", stored.model_dump_json(indent=1)
    )


def stored_plans(folder: Path, given: Options) -> list[tuple[Plan, Path | None]]:
    """Each run that was started in the folder, and where it saves its model."""
    changes = {name: value for name, value in given if value != getattr(Options(), name)}
    if extra := [name for name in changes if name not in MAY_CHANGE]:
        raise InputError(
            f"--resume takes its options from the folder. Leave out --{extra[0].replace('_', '-')}."
        )
    plans = []
    files = sorted((folder / PLANS).glob("*.plan"), key=lambda file: file.stat().st_mtime)
    # A finished run, whose task may since have changed, must not hold up one that is not.
    for file in [file for file in files if not file.with_suffix(".done").exists()] or files:
        try:
            stored = StoredPlan.model_validate_json(file.read_bytes())
        except ValidationError:
            raise InputError(
                f"{file} is damaged, or from a newer harness. Start the run again with --out."
            ) from None
        plans.append(
            (
                replace(make_plan(stored.options.model_copy(update=changes)), run_id=file.stem),
                stored.save,
            )
        )
    if not plans:
        raise InputError(
            f"{folder} holds no run to resume: it has no {PLANS} folder. Start one with --out {folder}."
        )
    return plans


@contextlib.contextmanager
def claimed(plan: Plan, results: Results) -> Iterator[None]:
    """Keeps other harnesses off this run, and notes how it ends."""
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
        if all(
            record.status in ("ok", "unsupported")
            for record in results
            if record.run_id == plan.run_id
        ):
            (folder / PLANS / f"{plan.run_id}.done").touch()
    except InputError:
        if not any(
            record_file(folder, plan, cell).exists() for cell in plan.cells()
        ):  # a mistake, not a run
            (folder / PLANS / f"{plan.run_id}.plan").unlink(missing_ok=True)
        raise
    finally:
        lock.release()


def progress_of(plan: Plan, folder: Path) -> tuple[list[Record], list[Cell]]:
    """The records to keep, and the cells that are missing, damaged, failed or skipped."""
    kept, left = [], []
    versions: dict[str, dict[str, str]] = {}
    for cell in plan.cells():
        try:
            (record,) = read_records(record_file(folder, plan, cell))
        except InputError:
            left.append(cell)
            continue
        if record.status in ("failed", "skipped"):
            left.append(cell)
            continue
        kept.append(record)
        if cell.plugin.name not in versions and record.versions:
            python, packages = (
                ready_python(cell.plugin),
                [name for name in record.versions if name != "python"],
            )
            versions[cell.plugin.name] = (
                installed_versions(python, packages) if python and plan.options.runs_here else {}
            )
        now = _conditions(plan, cell, versions.get(cell.plugin.name, {}) if record.versions else {})
        _refuse_changes(folder, record, now)
    tasks = {workload.task.name for workload in plan.workloads}
    if renamed := [
        own.task
        for own in _records_in(folder)
        if own.run_id == plan.run_id and own.task not in tasks
    ]:
        raise InputError(
            f"cannot resume {folder}: the task {renamed[0]!r} now has another name. Undo that."
        )
    return kept, left


def _records_in(folder: Path) -> list[Record]:
    try:
        return load(folder)
    except InputError:
        return []


def _conditions(plan: Plan, cell: Cell, versions: dict[str, str]) -> dict[str, Any]:
    now: dict[str, Any] = {"the backend's code": cell.plugin.code_digest(), **versions}
    if cell.workload.examples:
        now.update(task=cell.workload.task.without_folders().model_dump(exclude_none=True))
        now["the data's fingerprint"] = cell.workload.examples.fingerprint
    if plan.options.runs_here:
        now.update(
            machine=str(this_machine()),
            threads=cell.threads or len(usable_cores()) // plan.options.jobs,
        )
    return now


def _refuse_changes(folder: Path, record: Record, now: dict[str, Any]) -> None:
    then = {
        "the backend's code": record.backend_digest,
        "the data's fingerprint": record.data_fingerprint,
        "task": record.resolved_task,
        "machine": str(record.machine),
        "threads": record.threads,
        **record.versions,
    }
    if changed := differences(flatten({key: then.get(key) for key in now}), flatten(now)):
        raise InputError(
            f"cannot resume {folder}: since {record.task} ran on {record.backend}, {changed}. "
            "Undo that, or start again in another folder."
        )
