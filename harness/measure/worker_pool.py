"""The workers that share one set of cores: one for each backend and thread count."""

from collections.abc import Callable
from pathlib import Path

from harness.errors import Unavailable
from harness.launch.environments import ensure_python
from harness.launch.manifests import Plugin
from harness.launch.workers import Worker
from harness.measure.plan import Plan
from harness.worker import Unsupported


class WorkerPool:
    """Keeps workers between cells, so that a framework need not be imported for each cell."""

    def __init__(self, plan: Plan, cores: list[int], is_cancelled: Callable[[], bool]) -> None:
        self._plan = plan
        self._options = plan.options
        self._cores = cores
        self._is_cancelled = is_cancelled
        self._workers: dict[tuple[str, int], Worker] = {}
        self._pythons: dict[str, Path | Unavailable] = {}

    def get(self, plugin: Plugin, threads: int) -> Worker:
        """Return the backend's worker for this many threads. It may not have started yet.

        Raises Unsupported if the backend does not run on the device, and Unavailable if there are
        too few cores or its environment cannot be built.
        """
        device = self._options.device
        if device not in plugin.manifest.devices:
            raise Unsupported(f"{plugin.name} does not run on {device}")
        if threads > len(self._cores):
            raise Unavailable(
                f"--threads is {threads}, but the machine has {len(self._cores)} core(s)"
            )
        key = (plugin.name, threads)
        if key not in self._workers:
            self._workers[key] = Worker(
                plugin,
                self._python_for(plugin),
                self._cores[:threads],
                device,
                self._is_cancelled,
                checkout=self._plan.checkouts[plugin.name],
                variables=self._plan.variables,
            )
        return self._workers[key]

    def stop_all(self) -> None:
        """End every worker's process. A worker starts a new one for its next job."""
        for worker in self._workers.values():
            worker.stop()

    def _python_for(self, plugin: Plugin) -> Path:
        """Find or build the backend's environment. A build that failed is not tried again."""
        if plugin.name not in self._pythons:
            try:
                self._pythons[plugin.name] = ensure_python(
                    plugin, offline=self._options.offline, device=self._options.device
                )
            except Unavailable as missing:
                self._pythons[plugin.name] = missing
        python = self._pythons[plugin.name]
        if isinstance(python, Unavailable):
            raise python
        return python
