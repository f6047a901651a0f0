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
# The data section's other keys show in the data's fingerprint.
_SHAPING_DATA = ("data.test_fraction", "data.scale", "data.scale_target", "data.max_categories")

Amount = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(gt=0, le=10**15)]
Score = Annotated[float, Field(ge=-1e150, le=1e150)]


class Record(BaseModel):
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

    verified: bool | None = None  # None: not checked
    verification_error: float | None = None
    verification_seconds: Amount | None = None

    run_id: str
    sitting: str = ""  # new each time that a run is resumed
    repeat: int = 0
    started: str
    quick: bool = False
    given_epochs: int | None = None  # --epochs
    tune_for: str = "total"
    threads: Count
    jobs: Count = 1
    settings: dict[str, JsonValue] = {}
    machine: Machine
    backend_version: str | None = None
    backend_digest: str | None = None
    versions: dict[str, str] = {}
    data_fingerprint: str | None = None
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
        """Records get published. An error's text may hold a path with a user's name, or an address with a password."""
        if reason is None:
            return None
        for home in (repr(str(Path.home()))[1:-1], str(Path.home())):
            reason = re.sub(rf"{re.escape(home)}\b", "~", reason) if len(home) > 1 else reason
        reason = re.sub(r"(?<=://)[^/\s]*@", "", re.sub(r"(://[^\s?]*)\?\S*", r"\1", reason))
        folders = (
            r"""(?<![\w:/.~])(?:file://|~|[A-Za-z]:)?(?:[/\\]+[^/\\\s'"]+)+[/\\]+(?=[^/\\\s])"""
        )
        return re.sub(folders, "…/", reason)

    @property
    def is_sound(self) -> bool:
        """Whether it may be ranked."""
        return self.status == "ok" and self.verified is not False

    @cached_property
    def work(self) -> dict[str, Any]:
        """All that must be equal for two timings to be compared, by dotted keys."""
        task = flatten({key: self.resolved_task.get(key) for key in ("data", "model", "train")})
        return {
            "threads": self.threads,
            "device": self.device,
            "hardware": str(self.machine) + (f", {self.device_name}" if self.device_name else ""),
            "jobs": self.jobs,
            "quick": self.quick,
            "tune_for": self.tune_for,
            **{
                key: value
                for key, value in task.items()
                if not key.startswith("data") or key in _SHAPING_DATA
            },
            "data": self.data_fingerprint,
        }

    @cached_property
    def work_id(self) -> str:
        return json.dumps(self.work, sort_keys=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)


def steady_seconds(epoch_seconds: list[float]) -> float:
    """The first epoch holds the one-time costs. Where it is the only one, they cannot be told from the steps."""
    return statistics.median(epoch_seconds[1:] or epoch_seconds)


def flatten(value: Any, place: str = "") -> dict[str, Any]:
    if not isinstance(value, dict | list):
        return {place[1:]: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        key: leaf for name, item in items for key, leaf in flatten(item, f"{place}.{name}").items()
    }


def differences(before: dict[str, Any], after: dict[str, Any]) -> str:
    """The first few, in words."""
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    return "; ".join(f"{key} was {before.get(key)} and is {after.get(key)}" for key in keys[:4])
