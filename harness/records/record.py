"""One measurement. docs/results.md gives each key's meaning."""

import json
import re
import statistics
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

from harness.records.machine import Machine

SCHEMA = 1
# These keys change the work without changing the data's fingerprint. A change to any other key of
# a task's data section shows in the fingerprint.
_PREPARATION_KEYS = (
    "data.test_fraction",
    "data.scale",
    "data.scale_target",
    "data.max_categories",
    "data.vocabulary",
    "data.context",
)
_DIFFERENCES_SHOWN = 4

_URL_WITH_QUERY = re.compile(r"(://[^\s?]*)\?\S*")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_FOLDERS_OF_A_PATH = re.compile(
    r"""
    (?<![\w:/.~])               # not in the middle of a word, an address or a relative path
    (?:file://|~|[A-Za-z]:)?    # a scheme, the home folder or a drive
    (?:[/\\]+[^/\\\s'"]+)+      # the folders
    [/\\]+(?=[^/\\\s])          # the last separator, before the file's name
    """,
    re.VERBOSE,
)

Amount = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(gt=0, le=10**15)]
Score = Annotated[float, Field(ge=-1e150, le=1e150)]


class Record(BaseModel):
    """One training of one task on one backend, in one mode and with one seed."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, allow_inf_nan=False)

    schema_version: Literal[1] = Field(1, alias="schema")
    task: str
    backend: str
    mode: str
    device: str
    seed: int
    status: Literal["ok", "failed", "skipped", "unsupported"]
    reason: str | None = None

    train_rows: Count | None = None
    test_rows: Count | None = None
    features: Count | None = None
    train_loss: Score | None = None
    train_accuracy: Score | None = None
    train_rmse: Score | None = None
    train_r2: Score | None = None
    test_loss: Score | None = None
    test_accuracy: Score | None = None
    test_rmse: Score | None = None
    test_r2: Score | None = None
    # What a constant answer, taken from the training rows, scores on the test rows.
    guess_loss: Score | None = None
    guess_accuracy: Score | None = None
    guess_rmse: Score | None = None
    guess_r2: Score | None = None

    train_seconds: Amount | None = None
    startup_seconds: Amount | None = None
    compile_seconds: Amount | None = None
    step_us: Amount | None = None
    steps_per_epoch: Count | None = None
    cpu_seconds: Amount | None = None
    other_load: Amount | None = None  # the cores that other programs kept busy meanwhile
    peak_memory_mb: Amount | None = None
    latency_us: Amount | None = None
    latency_p99_us: Amount | None = None
    device_name: str | None = None
    device_memory_mb: Amount | None = None
    techniques: list[str] = []

    verified: bool | None = None  # None: inconclusive if there is a proof_version, else not checked
    proof_version: int | None = None  # None: no proof was attempted, or only the narrower check
    verification_error: float | None = None
    verification_resolution: float | None = None
    verification_seconds: Amount | None = None

    run_id: str
    sitting: str = ""  # the attempt's id: a run gets a new one each time that it is resumed
    repeat: int = 0
    started: str
    quick: bool = False
    given_epochs: int | None = None  # the value of --epochs, if it was given
    tune_for: str = "total"
    threads: Count
    jobs: Count = 1
    settings: dict[str, JsonValue] = {}
    machine: Machine
    backend_version: str | None = None
    backend_digest: str | None = None
    versions: dict[str, str] = {}
    data_fingerprint: str | None = None
    weights_fingerprint: str | None = None  # of the initial weights, if a file gave them
    resolved_task: dict[str, JsonValue]
    log: str | None = None

    epoch_seconds: list[Annotated[float, Field(ge=1e-12, le=1e15)]] = []
    history: list[dict[str, int | float]] = []
    classes: list[str] = []
    confusion: list[list[int]] = []  # test rows, by true class and then by predicted class
    predictions: list[tuple[float, float]] = []  # a regression's actual and predicted values

    @field_validator("reason")
    @classmethod
    def _keep_no_secrets(cls, reason: str | None) -> str | None:
        """Records get published, and an error's text may hold a user's name or a password."""
        if reason is None:
            return None
        home = str(Path.home())
        if len(home) > 1:  # a home of "/" names nobody, and would match every path
            escaped_home = repr(home)[1:-1]  # as an exception quotes it, with doubled backslashes
            for spelling in (escaped_home, home):
                reason = re.sub(rf"{re.escape(spelling)}\b", "~", reason)
        reason = _URL_WITH_QUERY.sub(r"\1", reason)
        reason = _URL_CREDENTIALS.sub("", reason)
        return _FOLDERS_OF_A_PATH.sub("…/", reason)

    @property
    def is_sound(self) -> bool:
        """Whether it may be ranked: the training finished, and the proof found no mismatch."""
        return self.status == "ok" and self.verified is not False

    @property
    def is_inconclusive(self) -> bool:
        """Whether the proof was attempted and reached no verdict. `reason` says why."""
        return self.status == "ok" and self.verified is None and self.proof_version is not None

    @property
    def is_unchecked(self) -> bool:
        """Whether the training finished and no proof was attempted, as with --no-verify."""
        return self.status == "ok" and self.verified is None and self.proof_version is None

    @property
    def is_narrowly_verified(self) -> bool:
        """Whether it passed only the first release's check, which did not reach the timed run."""
        return self.verified is True and self.proof_version is None

    @cached_property
    def work(self) -> dict[str, Any]:
        """All that must be equal for two timings to be compared, by dotted keys."""
        hardware = str(self.machine)
        if self.device_name:
            hardware += f", {self.device_name}"
        work: dict[str, Any] = {
            "threads": self.threads,
            "device": self.device,
            "hardware": hardware,
            "jobs": self.jobs,
            "quick": self.quick,
            "tune_for": self.tune_for,
        }
        sections = {name: self.resolved_task.get(name) for name in ("data", "model", "train")}
        for key, value in flatten(sections).items():
            if not key.startswith("data") or key in _PREPARATION_KEYS:
                work[key] = value
        work["data"] = self.data_fingerprint
        if self.weights_fingerprint is not None:  # the values count, and not the file's name
            work["model.weights"] = self.weights_fingerprint
        return work

    @cached_property
    def work_id(self) -> str:
        """`work` as one string, by which records can be grouped."""
        return json.dumps(self.work, sort_keys=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the record under the keys that it is stored with."""
        return self.model_dump(by_alias=True)


def steady_seconds(epoch_seconds: list[float]) -> float:
    """Return the median time of the epochs after the first, which holds the one-time costs.

    Where the first epoch is the only one, those costs cannot be told from the steps.
    """
    return statistics.median(epoch_seconds[1:] or epoch_seconds)


def flatten(value: Any, place: str = "") -> dict[str, Any]:
    """Return the leaves of nested dicts and lists, by dotted keys such as `layers.0.units`."""
    if not isinstance(value, dict | list):
        return {place.removeprefix("."): value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    leaves: dict[str, Any] = {}
    for name, child in children:
        leaves.update(flatten(child, f"{place}.{name}"))
    return leaves


def differences(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Describe the first few keys whose values differ. The text is empty if none does."""
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    return "; ".join(
        f"{key} was {before.get(key)} and is {after.get(key)}"
        for key in changed[:_DIFFERENCES_SHOWN]
    )
