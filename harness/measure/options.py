"""The options of `run`, `matrix` and `verify`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from harness.errors import InputError, suggest
from harness.task.files import built_in_tasks

T = TypeVar("T")


def _distinct_items(value: Any) -> list[Any]:
    """Turn one value, a list or text with commas into a list that holds each item once."""
    if value is None:
        return []
    given = value if isinstance(value, list | tuple | range) else [value]
    items = []
    for entry in given:
        for item in _split_at_commas(entry):
            if item != "" and item not in items:
                items.append(item)
    return items


def _split_at_commas(value: Any) -> list[Any]:
    """Split text at its commas, unless it is the name of a file or a folder."""
    if isinstance(value, Path):
        return [str(value)]
    # Path.exists raises on text that is too long to be a path, and os.path.exists does not.
    if isinstance(value, str) and not os.path.exists(value):  # noqa: PTH110
        return [part.strip() for part in value.split(",")]
    return [value]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_all_spelt_out(tasks: list[str]) -> list[str]:
    """Put every built-in task in the place of "all"."""
    names = []
    for task in tasks:
        names += built_in_tasks() if task == "all" else [task]
    return list(dict.fromkeys(names))


Several = Annotated[list[T], BeforeValidator(_distinct_items)]
SweptValues = Annotated[list[Any], BeforeValidator(_as_list)]


class Options(BaseModel, extra="forbid", frozen=True):
    """A run's options, checked. docs/commands.md gives each one's meaning."""

    task: Annotated[Several[str], AfterValidator(_with_all_spelt_out)] = []
    backend: Several[str] = []
    mode: Annotated[Several[Literal["stock", "tuned"]], Field(min_length=1)] = ["tuned"]
    seed: Annotated[int, Field(ge=0, lt=2**30)] = 0
    repeats: Annotated[int, Field(ge=1)] = 1
    epochs: Annotated[int, Field(ge=0, le=10**6)] | None = None
    set: dict[str, SweptValues] = {}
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
        """Whether the cells are measured on this machine."""
        return self.cluster in (None, "local")


def parse_options(given: dict[str, Any]) -> Options:
    """Check the options, or raise an InputError about the first bad one. None means the default."""
    chosen = {name: value for name, value in given.items() if value is not None}
    try:
        return Options.model_validate(chosen)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            hint = suggest(name, Options.model_fields)
            raise InputError(f"there is no option {name!r}. {hint}") from None
        flag = "--" + name.replace("_", "-")
        rule = problem["msg"].replace("Input ", "")
        raise InputError(f"{flag} is {problem['input']!r}, but {rule}.") from None
