"""Measures cells, one at a time, and turns each outcome into a record."""

import math
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np

from harness.data.preparation import Prepared
from harness.errors import Unavailable
from harness.launch.environments import ensure_python
from harness.launch.manifests import Plugin
from harness.launch.processes import usable_cores, watch_other_load
from harness.launch.workers import Worker, WorkerFailure
from harness.measure.options import Options
from harness.measure.plan import Cell
from harness.measure.summary import summarize
from harness.proof.verdict import judge, trials_for
from harness.records.machine import this_machine
from harness.records.record import Record
from harness.task.model import initial_weights
from harness.worker import Optimizer, Setup, Unsupported
from harness.worker.epochs import Row
from harness.worker.jobs import Job, Outcome


class Bench:
    """Keeps each backend's worker for as long as the repeat lasts, so that repeats share no process."""

    def __init__(self, options: Options, run_id: str, folder: Path) -> None:
        self._options, self._run_id, self._folder = options, run_id, folder
        self._workers: dict[tuple[str, int], Worker] = {}
        self._pythons: dict[str, Path | Unavailable] = {}
        self._repeat = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_workers()

    def get_ready(self, plugin: Plugin, threads: int) -> None:
        """Build the environment, and try a user's backend against the contract, before anything is timed."""
        try:
            worker = self._worker(plugin, threads)
            if not plugin.is_built_in:
                worker.start(self._folder / "logs" / f"start-{self._run_id}.log", self._options.timeout)
        except (Unavailable, Unsupported, WorkerFailure):
            return  # each of its cells will say so

    def measure(
        self, cell: Cell, data: Prepared | None, on_epoch: Callable[[Row], None]
    ) -> tuple[Record, Outcome | None]:
        facts, log = self._facts(cell, data), f"logs/{cell.file_stem(self._run_id)}.log"
        if cell.repeat != self._repeat and self._options.timed:
            self._repeat = cell.repeat
            self._stop_workers()
        try:
            if data is None:
                raise Unavailable(cell.workload.missing)
            worker, job = self._worker(cell.plugin, cell.threads), self._job(cell, data)
            other_load = watch_other_load()
            outcome = worker.run(job, self._folder / log, on_epoch, self._options.timeout)
        except Unavailable as missing:
            return Record(**facts, status="skipped", reason=str(missing)), None
        except Unsupported as refusal:
            return Record(**facts, status="unsupported", reason=str(refusal)), None
        except WorkerFailure as failure:
            return Record(**facts, status="failed", reason=str(failure), log=log), None
        facts.update(outcome.measured, log=log, versions=worker.versions, startup_seconds=worker.startup_seconds)
        if requirements := cell.plugin.requirements():
            facts.update(backend_version=worker.versions[requirements[0].name])
        if job.timed:
            facts.update(summarize(job, outcome, data.encoding), other_load=other_load())
        if job.trials:
            started = time.perf_counter()
            verdict = judge(job, outcome)
            facts.update(verified=verdict.mismatch is None, reason=verdict.mismatch, verification_error=verdict.worst)
            facts["verification_seconds"] += time.perf_counter() - started
        return Record(**facts, status="ok"), outcome

    def _worker(self, plugin: Plugin, threads: int) -> Worker:
        device = self._options.device
        if device not in plugin.manifest.devices:
            raise Unsupported(f"{plugin.name} does not run on {device}")
        if plugin.name not in self._pythons:
            try:
                self._pythons[plugin.name] = ensure_python(plugin, offline=self._options.offline)
            except Unavailable as missing:
                self._pythons[plugin.name] = missing
        if isinstance(python := self._pythons[plugin.name], Unavailable):
            raise python
        return self._workers.setdefault(
            (plugin.name, threads), Worker(plugin, python, usable_cores()[:threads], device)
        )

    def _stop_workers(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def _job(self, cell: Cell, data: Prepared) -> Job:
        options, task, seed = self._options, cell.workload.task, self._options.seed + cell.repeat
        setup = Setup(
            layers=data.layers,
            loss=task.train.loss,
            optimizer=Optimizer(**task.train.optimizer.model_dump()),
            x=data.x_train,
            y=data.y_train,
            batch_size=min(task.train.batch_size, len(data.x_train)),
            epochs=task.train.epochs,
            seed=seed,
            mode=cell.mode,
            tune_for=options.tune_for,
            threads=cell.threads,
            device=options.device,
        )
        weights = initial_weights(data.layers, task.model.init, seed)
        return Job(
            setup,
            weights,
            data.x_test if options.timed else np.array(data.x_test[:1]),
            data.y_test,
            target_scale=np.array(data.encoding.target_scaling.divisor),
            shuffle=task.train.shuffle,
            timed=options.timed,
            latency=options.latency,
            trials=trials_for(setup, weights, data.x_test) if options.verify else (),
        )

    def _facts(self, cell: Cell, data: Prepared | None) -> dict[str, Any]:
        options, task = self._options, cell.workload.task.model_dump(exclude_none=True)
        for key in {"path", "test_path"} & task["data"].keys():  # a folder's name may be a user's
            task["data"][key] = PurePath(task["data"][key]).name
        facts = {
            "task": cell.workload.task.name,
            "backend": cell.plugin.name,
            "mode": cell.mode,
            "device": options.device,
            "seed": options.seed + cell.repeat,
            "run_id": self._run_id,
            "repeat": cell.repeat,
            "started": datetime.now(UTC).isoformat(timespec="microseconds"),
            "quick": options.quick,
            "tune_for": options.tune_for,
            "threads": cell.threads,
            "settings": cell.workload.settings,
            "machine": this_machine(),
            "backend_digest": cell.plugin.code_digest(),
            "resolved_task": task,
        }
        if data:
            sizes = {"train_rows": len(data.x_train), "test_rows": len(data.x_test)}
            facts.update(sizes, features=math.prod(data.encoding.shape), data_fingerprint=data.fingerprint)
        return facts
