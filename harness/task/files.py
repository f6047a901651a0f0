"""Finds and reads task files, and turns what is wrong with one into a short message."""

import contextlib
import functools
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from harness import folders
from harness.errors import InputError, suggest
from harness.task import schema
from harness.task.schema import FORMAT, Task

MAX_BYTES = 2**20
MAX_DEPTH = 40  # of tables and lists: room for 18 residual blocks inside each other


@dataclass(frozen=True)
class TaskFile:
    task: Task
    path: Path

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            place = (
                f"task {self.path.stem}" if self.path.parent == folders.TASKS else self.path.name
            )
            raise InputError(f"{place}: {error}") from None


def built_in_tasks() -> list[str]:
    return sorted(file.stem for file in folders.TASKS.glob("*.toml"))


def load_task(name: str | Path, settings: Mapping[str, Any] | None = None) -> TaskFile:
    """Read a built-in task or a file. `settings` replace its values, by dotted keys such as train.epochs."""
    path = folders.TASKS / f"{name}.toml" if name in built_in_tasks() else Path(name).absolute()
    if not path.is_file():
        raise InputError(
            f"{str(name)!r} is neither a built-in task nor a file. {suggest(str(name), built_in_tasks())}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{name} is over 1 MB, the limit for a task file. For data, write a task with `harness new`."
        )
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None
    except RecursionError:
        raise _too_deep(str(name)) from None
    content.setdefault("name", path.stem)
    for key, value in (settings or {}).items():
        _assign(content, key, value)
    return TaskFile(parse_task(content, str(name)), path)


def parse_task(content: dict[str, Any], place: str) -> Task:
    if _is_deeper(content, MAX_DEPTH):
        raise _too_deep(place)
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise InputError(
            f"{place} has task format {version}, and this harness reads up to {FORMAT}. Upgrade it."
        )
    try:
        return Task.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error, content)}") from None


def data_section(settings: Mapping[str, Any], **known: Any) -> schema.Data:
    """For the commands that have no task file yet, whose --set takes the keys under [data]."""
    if others := [key for key in settings if not key.startswith("data.")]:
        raise InputError(
            f"--set {others[0]}: this command takes only the data's keys, such as data.header."
        )
    content = known | {key.removeprefix("data."): value for key, value in settings.items()}
    try:
        return schema.Data.model_validate(content)
    except ValidationError as error:
        raise InputError(
            f"--set data.{explain(error, content, list(schema.Data.model_fields))}"
        ) from None


def explain(error: ValidationError, content: Any, known_keys: list[str] | None = None) -> str:
    """The first problem. A misspelt key comes before the missing key that it causes."""
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    where = _locate(problem["loc"], content, missing=problem["type"] == "missing")
    match problem["type"]:
        case "extra_forbidden":
            known = known_keys or _keys_beside(problem["loc"])
            return f"{where} is not a known key. {suggest(str(problem['loc'][-1]), known)}"
        case "missing":
            return f"{where} is missing. Add it."
        case "union_tag_not_found":
            return f'{where} needs a type, such as type = "dense" or type = "adam".'
        case "union_tag_invalid":
            tag, tags = (
                problem["ctx"]["tag"],
                problem["ctx"]["expected_tags"].replace("'", "").split(", "),
            )
            return f"{where} has the unknown type {tag!r}. {suggest(tag, tags)}"
        case "value_error":
            return f"{where}: {problem['ctx']['error']}.".removeprefix(": ")
    return (
        f"{where} is {problem['input']!r:.60}, but {problem['msg'].replace('Input ', '').lower()}."
    )


def _locate(location: tuple[int | str, ...], content: Any, *, missing: bool) -> str:
    """Keep the steps that are in the file: pydantic adds one for each member of a union."""
    where = ""
    for step in location:
        if isinstance(content, list) and isinstance(step, int):
            where, content = f"{where}[{step}]", content[step]
        elif isinstance(content, dict) and step in content:
            where, content = f"{where}.{step}", content[step]
    return (f"{where}.{location[-1]}" if missing else where).lstrip(".")


def _keys_beside(location: tuple[int | str, ...]) -> list[str]:
    owner = location[-2] if len(location) > 1 else "task"
    for section in vars(schema).values():
        if isinstance(section, type) and issubclass(section, BaseModel):
            tags = getattr(section.model_fields.get("type"), "annotation", None)
            if owner in getattr(tags, "__args__", [section.__name__.lower()]):
                return list(section.model_fields)
    return []


def _assign(content: dict[str, Any], key: str, value: Any) -> None:
    steps = [
        int(step) if step.isdecimal() else step
        for step in key.replace("[", ".").replace("]", "").split(".")
    ]
    try:
        functools.reduce(lambda table, step: table[step], steps[:-1], content)[steps[-1]] = value  # type: ignore[index]
    except (KeyError, IndexError, TypeError):
        raise InputError(
            f"--set {key}: the task has no such place. A key is like model.layers.0.units."
        ) from None


def _is_deeper(value: Any, limit: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return limit < 0 or any(_is_deeper(item, limit - 1) for item in items)


def _too_deep(place: str) -> InputError:
    return InputError(f"{place} is nested over {MAX_DEPTH} levels deep, the limit for a task file.")
