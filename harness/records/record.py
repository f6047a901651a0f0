"""One measurement. docs/results.md gives each key's meaning."""

import hashlib
import json
import re
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from harness.records.machine import Machine

SCHEMA = 1

Amount = Annotated[float, Field(ge=0, le=1e15)]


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

    train_rows: int | None = None
    test_rows: int | None = None
    features: int | None = None
    train_loss: float | None = None
    train_accuracy: float | None = None
    train_rmse: float | None = None
    train_r2: float | None = None
    test_loss: float | None = None
    test_accuracy: float | None = None
    test_rmse: float | None = None
    test_r2: float | None = None

    train_seconds: Amount | None = None
    startup_seconds: Amount | None = None
    compile_seconds: Amount | None = None
    step_us: Amount | None = None
    steps_per_epoch: Annotated[int, Field(gt=0)] | None = None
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
    repeat: int = 0
    started: str
    quick: bool = False
    tune_for: str = "total"
    threads: int
    jobs: int = 1
    settings: dict[str, Any] = {}
    machine: Machine
    backend_version: str | None = None
    backend_digest: str | None = None
    versions: dict[str, str] = {}
    data_fingerprint: str | None = None
    resolved_task: dict[str, Any]
    log: str | None = None

    epoch_seconds: list[Annotated[float, Field(gt=0, le=1e15)]] = []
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
        reason = re.sub(r"(?<=://)[^/\s]*@", "", reason)
        return re.sub(r"""(?<![\w:/.])(?:file://)?(?:[A-Za-z]:)?(?:[/\\][^/\\\s'"]+)+[/\\](?=[^/\\\s])""", "…/", reason)

    @property
    def is_sound(self) -> bool:
        """Whether it may be ranked."""
        return self.status == "ok" and self.verified is not False

    @cached_property
    def work(self) -> dict[str, Any]:
        """All that must be equal for two timings to be compared."""
        data = {key: value for key, value in self.resolved_task.get("data", {}).items() if key in _SHAPING_DATA}
        return {
            "data": self.data_fingerprint,
            "task": {"data": data, "model": self.resolved_task.get("model"), "train": self.resolved_task.get("train")},
            "quick": self.quick,
            "threads": self.threads,
            "jobs": self.jobs,
            "device": self.device,
            "hardware": str(self.machine) + (f", {self.device_name}" if self.device_name else ""),
        }

    @cached_property
    def work_id(self) -> str:
        return hashlib.sha256(json.dumps(self.work, sort_keys=True).encode()).hexdigest()[:16]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)


_SHAPING_DATA = ("test_fraction", "scale", "scale_target", "max_categories")  # the other keys show in the fingerprint
