"""Measures cells, one at a time, on its own cores, and turns each outcome into a record."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from harness.data.preparation import Prepared
from harness.errors import Unavailable
from harness.launch.environments import ensure_python
from harness.launch.manifests import Plugin
from harness.launch.processes import usable_cores, watch_other_load
from harness.launch.scratch import scratch_folder
from harness.launch.workers import Worker, WorkerFailure
from harness.measure.jobs import make_job
from harness.measure.plan import Cell, Plan
from harness.measure.summary import summarize
from harness.measure.watching import Watcher
from harness.measure.workloads import Workload
from harness.models.saving import save_model
from harness.proof.verdict import judge
from harness.records.machine import this_machine
from harness.records.record import Record
from harness.worker import Unsupported


@dataclass
class Bench:
    """Keeps its workers and its prepared data for as long as a repeat lasts, so that repeats share no process."""

    plan: Plan
    folder: Path  # logs go below it
    watcher: Watcher = field(default_factory=Watcher)
    cores: list[int] = field(default_factory=usable_cores)
    is_cancelled: Callable[[], bool] = lambda: False
    save: Path | None = None

    def __enter__(self) -> Self:
        self._workers: dict[tuple[str, int], Worker] = {}
        self._pythons: dict[str, Path | Unavailable] = {}
        self._repeat: int | None = None
        self._staged: tuple[Workload, int, Prepared] | None = None
        self._stage = contextlib.ExitStack()
        (self.folder / "logs").mkdir(exist_ok=True)
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_workers()
        self._stage.close()

    def get_ready(self, cells: list[Cell]) -> None:
        """Build the environments, and try users' backends against the contract, before anything is timed."""
        for cell in {cell.plugin.name: cell for cell in cells if cell.workload.examples}.values():
            with contextlib.suppress(
                Unavailable, Unsupported, WorkerFailure
            ):  # each of its cells will say so
                worker = self._worker(cell.plugin, cell.threads or len(self.cores))
                if not cell.plugin.is_built_in:
                    worker.start(
                        self.folder / "logs" / f"start-{self.plan.run_id}.log",
                        self.plan.options.timeout,
                    )

    def measure(self, cell: Cell) -> Record:
        options, threads = self.plan.options, cell.threads or len(self.cores)
        if self._repeat not in (None, cell.repeat) and options.timed:
            self._stop_workers()
        self._repeat = cell.repeat
        self.watcher.started(cell)
        data = self._data(cell)
        facts, log = (
            self._facts(cell, threads, data),
            f"logs/{cell.file_stem(self.plan.run_id)}.log",
        )
        try:
            if data is None:
                raise Unavailable(cell.workload.missing)
            worker = self._worker(cell.plugin, threads)
            job = make_job(
                cell.workload.task, data, options, cell.mode, threads, options.seed + cell.repeat
            )
            other_load = watch_other_load()
            outcome = worker.run(job, self.folder / log, self.watcher.epoch_ended, options.timeout)
        except Unavailable as missing:
            return Record(**facts, status="skipped", reason=str(missing))
        except Unsupported as refusal:
            return Record(**facts, status="unsupported", reason=str(refusal))
        except WorkerFailure as failure:
            return Record(**facts, status="failed", reason=str(failure), log=log)
        facts.update(
            outcome.measured,
            log=log,
            versions=worker.versions,
            startup_seconds=worker.startup_seconds,
        )
        if requirements := cell.plugin.requirements():
            facts.update(backend_version=worker.versions[requirements[0].name])
        if job.timed:
            facts.update(summarize(job, outcome, data.encoding), other_load=other_load())
        if job.trials:
            started = time.perf_counter()
            verdict = judge(job, outcome)
            facts.update(
                verified=verdict.mismatch is None,
                reason=verdict.mismatch,
                verification_error=verdict.worst,
            )
            facts["verification_seconds"] += time.perf_counter() - started
        record = Record(**facts, status="ok")
        if self.save and record.is_sound:
            save_model(self.save, cell.workload.task, data.encoding, outcome.weights, cell.plugin)
        return record

    def _data(self, cell: Cell) -> Prepared | None:
        if cell.workload.examples is None:
            return None
        if not self._staged or self._staged[:2] != (cell.workload, cell.repeat):
            self._staged = None
            self._stage.close()
            prepared = cell.workload.prepared(
                self.plan.options.seed + cell.repeat, quick=self.plan.options.quick
            )
            self._staged = (
                cell.workload,
                cell.repeat,
                prepared.stored_in(self._stage.enter_context(scratch_folder())),
            )
        return self._staged[2]

    def _worker(self, plugin: Plugin, threads: int) -> Worker:
        device = self.plan.options.device
        if device not in plugin.manifest.devices:
            raise Unsupported(f"{plugin.name} does not run on {device}")
        if threads > len(self.cores):
            raise Unavailable(
                f"--threads is {threads}, but the machine has {len(self.cores)} core(s)"
            )
        if plugin.name not in self._pythons:
            try:
                self._pythons[plugin.name] = ensure_python(
                    plugin, offline=self.plan.options.offline
                )
            except Unavailable as missing:
                self._pythons[plugin.name] = missing
        if isinstance(python := self._pythons[plugin.name], Unavailable):
            raise python
        worker = Worker(plugin, python, self.cores[:threads], device, self.is_cancelled)
        return self._workers.setdefault((plugin.name, threads), worker)

    def _stop_workers(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def _facts(self, cell: Cell, threads: int, data: Prepared | None) -> dict[str, Any]:
        options = self.plan.options
        facts = {
            **options.model_dump(include={"device", "quick", "tune_for", "jobs"}),
            "task": cell.workload.task.name,
            "backend": cell.plugin.name,
            "mode": cell.mode,
            "seed": options.seed + cell.repeat,
            "run_id": self.plan.run_id,
            "sitting": self.plan.attempt_id,
            "repeat": cell.repeat,
            "started": datetime.now(UTC).isoformat(timespec="microseconds"),
            "given_epochs": options.epochs,
            "threads": threads,
            "settings": cell.workload.public_settings,
            "machine": this_machine(),
            "backend_digest": cell.plugin.code_digest(),
            "resolved_task": cell.workload.task.without_folders().model_dump(exclude_none=True),
        }
        if data:
            sizes = {"train_rows": len(data.x_train), "test_rows": len(data.x_test)}
            facts.update(
                sizes, features=math.prod(data.encoding.shape), data_fingerprint=data.fingerprint
            )
        return facts
