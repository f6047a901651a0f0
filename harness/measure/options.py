"""What `run`, `matrix` and `verify` may be asked. docs/commands.md gives each option's meaning."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from harness.errors import InputError, suggest

T = TypeVar("T")


def _listed(value: Any) -> list[Any]:
    """One value, a list, or text with commas, without repeats."""
    items: Any = (
        value if isinstance(value, list | tuple | range) else [] if value is None else [value]
    )
    flat = []
    for item in items:
        splits = isinstance(item, str) and not os.path.exists(item)  # noqa: PTH110 (it takes any length)
        flat += (
            [part.strip() for part in item.split(",")]
            if splits
            else [str(item) if isinstance(item, Path) else item]
        )
    return [item for index, item in enumerate(flat) if item != "" and item not in flat[:index]]


Several = Annotated[list[T], BeforeValidator(_listed)]


class Options(BaseModel, extra="forbid", frozen=True):
    task: Several[str] = []
    backend: Several[str] = []
    mode: Annotated[Several[Literal["stock", "tuned"]], Field(min_length=1)] = ["tuned"]
    seed: Annotated[int, Field(ge=0, lt=2**30)] = 0
    repeats: Annotated[int, Field(ge=1)] = 1
    epochs: Annotated[int, Field(ge=0, le=10**6)] | None = None
    set: dict[
        str,
        Annotated[
            list[Any], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
        ],
    ] = {}
    quick: bool = False
    tune_for: Literal["total", "step"] = "total"
    threads: Several[Annotated[int, Field(ge=1)]] = []
    device: Literal["cpu", "cuda"] = "cpu"
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    jobs: Annotated[int, Field(ge=1)] = 1
    cluster: str | None = None
    offline: bool = False
    verify: bool = True
    timed: bool = True
    latency: bool = False

    @property
    def runs_here(self) -> bool:
        return self.cluster in (None, "local")


def parse_options(given: dict[str, Any]) -> Options:
    try:
        return Options.model_validate(
            {name: value for name, value in given.items() if value is not None}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise InputError(
                f"there is no option {name!r}. {suggest(name, Options.model_fields)}"
            ) from None
        rule = problem["msg"].replace("Input ", "")
        raise InputError(
            f"--{name.replace('_', '-')} is {problem['input']!r}, but {rule}."
        ) from None
