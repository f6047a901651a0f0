"""Builds the fields of a cell's record: the conditions that it ran under, and its results."""

import math
from datetime import UTC, datetime
from typing import Any

from harness.data.encoding import Encoding
from harness.data.preparation import Prepared
from harness.launch.workers import Worker
from harness.measure.plan import Cell, Plan
from harness.measure.summary import summarize
from harness.records.machine import this_machine
from harness.worker.jobs import Job, Outcome, Verdict

PROOF_VERSION = 2


def condition_fields(plan: Plan, cell: Cell, threads: int, data: Prepared | None) -> dict[str, Any]:
    """Return the fields that are known before the cell runs, which a failed record has too."""
    options = plan.options
    task = cell.workload.task
    fields = {
        "task": task.name,
        "backend": cell.plugin.name,
        "mode": cell.mode,
        "device": options.device,
        "seed": options.seed + cell.repeat,
        "run_id": plan.run_id,
        "sitting": plan.attempt_id,
        "repeat": cell.repeat,
        "started": datetime.now(UTC).isoformat(timespec="microseconds"),
        "quick": options.quick,
        "given_epochs": options.epochs,
        "tune_for": options.tune_for,
        "threads": threads,
        "jobs": options.jobs,
        "settings": cell.workload.public_settings,
        "machine": this_machine(),
        "backend_digest": cell.plugin.code_digest(),
        "resolved_task": task.without_folders().model_dump(exclude_none=True),
    }
    if data is not None:
        fields["train_rows"] = len(data.x_train)
        fields["test_rows"] = len(data.x_test)
        fields["features"] = math.prod(data.encoding.shape)
        fields["data_fingerprint"] = data.fingerprint
    return fields


def worker_fields(worker: Worker) -> dict[str, Any]:
    """Return the versions that the worker reported, and the time that it took to start."""
    fields = {"versions": worker.versions, "startup_seconds": worker.startup_seconds}
    requirements = worker.plugin.requirements()
    if requirements:
        framework = requirements[0].name
        fields["backend_version"] = worker.versions[framework]
    return fields


def outcome_fields(
    job: Job, outcome: Outcome, encoding: Encoding, other_load: float | None
) -> dict[str, Any]:
    """Return the job's metrics and timings."""
    fields = dict(outcome.measured)
    if job.timed:
        fields.update(summarize(job, outcome, encoding))
        fields["other_load"] = other_load
    return fields


def verdict_fields(verdict: Verdict, seconds: float) -> dict[str, Any]:
    """Return what the record keeps of a proof that took so many seconds."""
    return {
        "proof_version": PROOF_VERSION,
        "verified": verdict.verified,
        "reason": verdict.reason,
        "verification_error": verdict.worst,
        "verification_resolution": verdict.resolution,
        "verification_seconds": seconds,
    }
