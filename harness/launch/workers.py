"""The harness's end of a worker: starts it, hands it jobs, and says what became of each."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from harness.errors import InputError
from harness.launch.checkouts import Checkout, find_checkout, other_format_error
from harness.launch.manifests import Plugin
from harness.launch.processes import guarded
from harness.launch.scratch import scratch_folder
from harness.worker import Unsupported, serialization
from harness.worker.epochs import Row
from harness.worker.jobs import Job, Outcome, Verdict

MAX_LOG_BYTES = 50 * 2**20
KEPT_LOG_BYTES = 2**20  # a log that passes the limit is cut back to this size
POLL_SECONDS = 0.25
UNFINISHED_PROOF = "the proof did not finish"
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Dask exports these to its workers, and to the program that starts a LocalCluster. The first makes
# malloc hand freed memory back at once, which slows a loop that allocates in every step.
DASK_VARIABLES = {"MALLOC_TRIM_THRESHOLD_": "65536", "PYTHONHASHSEED": "6640"}

Event = dict[str, Any]  # a line of JSON from the worker, whose kind is under the key "event"


def chosen_variables() -> dict[str, str]:
    """Return those of DASK_VARIABLES that the user has set here, to other values than Dask's."""
    return {
        name: os.environ[name]
        for name, dask_value in DASK_VARIABLES.items()
        if os.environ.get(name, dask_value) != dask_value
    }


class WorkerFailure(Exception):
    """The worker crashed, hung or raised. The message is the cause."""


class Cancelled(Exception):
    """Whoever asked for the work no longer wants it."""


class JobListener:
    """Receives a job's events, and ignores them. Override the methods that you need."""

    def epoch_ended(self, row: Row) -> None:
        """Called with each epoch's metrics. The training clock is stopped until this returns."""

    def trained(self, outcome: Outcome) -> None:
        """Called as soon as the training has finished, before its proof."""

    def proof_progressed(self, message: str) -> None:
        """Called as the proof begins each of its parts."""


class Worker:
    """A process that runs one backend's jobs on the given cores.

    Where the manifest allows it, the process imports its framework once and forks for each job.
    Otherwise each job starts a new process.

    `checkout` and `variables` default to what `find_checkout` and `chosen_variables` give here.
    """

    def __init__(
        self,
        plugin: Plugin,
        python: Path,
        cores: list[int],
        device: str,
        is_cancelled: Callable[[], bool],
        *,
        checkout: Checkout | None = None,
        variables: dict[str, str] | None = None,
    ) -> None:
        self.plugin = plugin
        self.requirements = plugin.requirements(device)
        self.checkout = checkout or find_checkout(plugin)
        self.modules: dict[str, str] = {}  # the file of each that the last training had loaded
        self.versions: dict[str, str] = {}
        self.startup_seconds = 0.0
        self._variables = chosen_variables() if variables is None else variables
        self._python = python
        self._cores = cores
        self._device = device
        self._is_cancelled = is_cancelled
        # Apple's libraries and CUDA do not survive a fork.
        self._fork = plugin.manifest.fork and psutil.LINUX and device == "cpu"
        self._running: contextlib.ExitStack | None = None  # closing it kills the process
        self._process: subprocess.Popen[bytes]
        self._events: queue.SimpleQueue[Event]

    def start(self, log: Path, timeout: float | None = None) -> None:
        """Start the process unless it is running, and wait until it has loaded the backend."""
        if self._running and self._process.poll() is None:
            return
        self.stop()
        command = self._command()
        started = time.perf_counter()
        self._spawn(command, log)
        try:
            event = self._next_event(log, timeout, time.monotonic())
            if event["event"] == "invalid":
                raise InputError(
                    f"{self.plugin.reference} is no backend: {event['reason']}. "
                    "See docs/backends.md."
                )
            if event["event"] != "ready":
                raise WorkerFailure(event.get("reason") or _describe_exit(event["code"]))
            if event["fields"] != serialization.field_names():
                raise other_format_error(self.plugin, self.checkout.worker_package)
        except BaseException:
            self.stop()
            raise
        self.versions = event["versions"]
        self.startup_seconds = time.perf_counter() - started

    def run(
        self, job: Job, log: Path, listener: JobListener | None = None, timeout: float | None = None
    ) -> tuple[Outcome, Verdict | None]:
        """Run a job, and give its outcome with the proof's verdict, if it asks for one.

        Raises Unsupported if the backend refuses the job, and WorkerFailure if it fails. But once
        a timed training has finished, whatever befalls its proof only makes that inconclusive.
        """
        self.start(log, timeout)
        listener = listener or JobListener()
        outcome = None
        with scratch_folder() as folder:
            serialization.pack(job, folder / "job.json")
            try:
                for event in self._job_events(folder, log, timeout):
                    if event["event"] == "epoch":
                        listener.epoch_ended(event["row"])
                        self._send("go on")
                    elif event["event"] == "trained":
                        outcome = serialization.unpack(folder / "outcome.json")
                        self.modules = event["modules"]
                        listener.trained(outcome)
                    elif event["event"] == "progress":
                        listener.proof_progressed(event["message"])
                    else:
                        ending = event
            except WorkerFailure as failure:
                # This also ends what a dead job left running, such as a compiler.
                self.stop()
                ending = {"event": "failed", "reason": str(failure)}
            except BaseException:
                self.stop()
                raise
        if not self._fork:
            self.stop()

        if ending["event"] == "done":
            assert outcome is not None
            return outcome, Verdict(**ending["verdict"]) if job.verify else None
        if outcome is not None and job.timed and job.verify:
            return outcome, Verdict(None, f"{UNFINISHED_PROOF}: {ending['reason']}")
        if ending["event"] == "unsupported":
            raise Unsupported(ending["reason"])
        raise WorkerFailure(ending["reason"])

    def stop(self) -> None:
        """Kill the process, if there is one, and every process that it started."""
        if self._running:
            self._running.close()
            self._running = None
            assert self._process.stdin is not None
            self._process.stdin.close()

    def _command(self) -> list[str]:
        names = [requirement.name for requirement in self.requirements]
        settings = {
            "code": str(self.plugin.code),
            "cores": self._cores,
            "fork": self._fork,
            "packages": list(dict.fromkeys(names)),  # each name once, in order
            "imports": {
                "folders": [str(folder) for folder in self.checkout.import_folders],
                "hidden": sorted(self.checkout.hidden),
                "left_behind": sorted(self.checkout.left_behind),
            },
        }
        script = self.checkout.worker_package / "launch" / "start.py"
        return [str(self._python), str(script), json.dumps(settings)]

    def _environment(self) -> dict[str, str]:
        threads = len(self._cores)
        environment = {name: os.environ[name] for name in os.environ if name not in DASK_VARIABLES}
        environment.update(self._variables)
        for name in THREAD_VARIABLES:
            environment[name] = str(threads)
        if self._device == "cpu":
            environment["CUDA_VISIBLE_DEVICES"] = ""
        environment.update(self.plugin.environment(self._device, threads))
        environment["PYTHONUNBUFFERED"] = "1"
        return environment

    def _spawn(self, command: list[str], log: Path) -> None:
        """Start the process, and a thread that queues its events."""
        self._running = contextlib.ExitStack()
        with log.open("ab") as log_file:
            process = guarded(
                command,
                env=self._environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log_file,
                bufsize=0,
            )
            self._process = self._running.enter_context(process)
        self._events = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(self._process, self._events), daemon=True).start()

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):  # if the worker has died, its next event says how
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    def _job_events(self, folder: Path, log: Path, timeout: float | None) -> Iterator[Event]:
        """Start the job in `folder`, and give its events. The last says how it ended."""
        self._send({"folder": str(folder), "log": str(log.absolute())})
        started = time.monotonic()
        has_ended = False
        while True:
            event = self._next_event(log, timeout, started)
            if event["event"] == "exited":
                if not has_ended:
                    raise WorkerFailure(_describe_exit(event["code"]))
                return
            yield event
            has_ended = event["event"] in ("done", "failed", "unsupported")
            # A worker that forks is free for another job only once its child has exited.
            if has_ended and not self._fork:
                return

    def _next_event(self, log: Path, timeout: float | None, started: float) -> Event:
        """Wait for an event, while watching for cancellation, the timeout and a flooded log."""
        while True:
            if self._is_cancelled():
                raise Cancelled
            if timeout and time.monotonic() - started > timeout:
                raise WorkerFailure(
                    f"timed out: it was still running after --timeout {timeout:g} seconds"
                )
            if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
                self.stop()
                os.truncate(log, KEPT_LOG_BYTES)
                raise WorkerFailure(f"it flooded its output, with over {MAX_LOG_BYTES // 2**20} MB")
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=POLL_SECONDS)
            exit_code = self._process.poll()
            if exit_code is not None:
                # If a child of the dead process holds the pipe open, the listener never reports
                # the exit. Allow it one more wait for a last event, and then report it here.
                with contextlib.suppress(queue.Empty):
                    return self._events.get(timeout=POLL_SECONDS)
                return {"event": "exited", "code": exit_code}


def _listen(process: subprocess.Popen[bytes], events: queue.SimpleQueue[Event]) -> None:
    """Queue each line of the process's output as an event, and then its exit."""
    assert process.stdout is not None
    with process.stdout, open(process.stdout.fileno(), "rb", closefd=False) as lines:
        for line in lines:
            with contextlib.suppress(ValueError):  # a line cut off by a crash
                events.put(json.loads(line))
    events.put({"event": "exited", "code": process.wait()})


def _describe_exit(code: int) -> str:
    """Put an exit code into words. A negative code is the signal that killed the process."""
    if code >= 0:
        return f"the worker exited with code {code} before it had finished"
    killer = signal.Signals(-code)
    description = f"the worker was killed by {killer.name} ({signal.strsignal(killer)})"
    if killer == signal.SIGKILL:
        description += ", as happens when the machine runs out of memory"
    return description
