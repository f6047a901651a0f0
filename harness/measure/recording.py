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
        "backend_digest": plan.checkouts[cell.plugin.name].digest(cell.plugin),
        "resolved_task": task.without_folders().model_dump(exclude_none=True),
    }
    if data is not None:
        fields["train_rows"] = len(data.x_train)
        fields["test_rows"] = len(data.x_test)
        fields["features"] = math.prod(data.encoding.shape)
        fields["data_fingerprint"] = data.fingerprint
        fields["weights_fingerprint"] = cell.workload.weights_fingerprint
    return fields


def worker_fields(worker: Worker, digest: str) -> dict[str, Any]:
    """Return what the worker reported: its versions, its time to start, and the code that it ran.

    `digest` is that of the code which the backend was expected to run.
    """
    fields = {"versions": worker.versions, "startup_seconds": worker.startup_seconds}
    if worker.requirements:
        # The framework comes first, though maybe under another name than the requirement's.
        fields["backend_version"] = next(iter(worker.versions.values()))
    others = worker.checkout.digest_of_others(worker.plugin, worker.modules)
    if others:
        fields["backend_digest"] = f"{digest}+{others}"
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
