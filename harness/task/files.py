"""Finds and reads task files, and turns what is wrong with one into a short message."""

import contextlib
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from harness import folders
from harness.errors import InputError, suggest
from harness.task import schema
from harness.task.schema import FORMAT, Task

MAX_BYTES = 2**20
MAX_DEPTH = 40  # of tables and lists: room for 18 residual blocks inside each other
ONLY_BY_NAME = (
    "resnet",
    "shakespeare",
    "sms_spam",
)  # built-in tasks that `matrix` must be asked for


@dataclass(frozen=True)
class TaskFile:
    """A task, and the file that it was read from."""

    task: Task
    path: Path

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Put this task's name in front of any InputError that the block raises."""
        try:
            yield
        except InputError as error:
            is_built_in = self.path.parent == folders.TASKS
            place = f"task {self.path.stem}" if is_built_in else self.path.name
            raise InputError(f"{place}: {error}") from None


def built_in_tasks() -> list[str]:
    """The names of the tasks that come with the harness."""
    return sorted(file.stem for file in folders.TASKS.glob("*.toml"))


def default_tasks() -> list[str]:
    """The built-in tasks that run when none is named."""
    return [name for name in built_in_tasks() if name not in ONLY_BY_NAME]


def load_task(name: str | Path, settings: Mapping[str, Any] | None = None) -> TaskFile:
    """Read a built-in task or a file.

    `settings` replace its values, by dotted keys such as train.epochs.
    """
    path = folders.TASKS / f"{name}.toml" if name in built_in_tasks() else Path(name).absolute()
    if not path.is_file():
        suggestion = suggest(str(name), built_in_tasks())
        raise InputError(f"{str(name)!r} is neither a built-in task nor a file. {suggestion}")
    content = _read_toml(path, str(name))
    content.setdefault("name", path.stem)
    for key, value in (settings or {}).items():
        _assign(content, key, value)
    return TaskFile(parse_task(content, str(name)), path)


def parse_task(content: dict[str, Any], place: str) -> Task:
    """Validate the content of a task file. Errors call the file `place`."""
    if _is_deeper(content, MAX_DEPTH):
        raise _too_deep(place)
    version = content.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{place} has task format {version}, and this harness reads up to {FORMAT}. Upgrade it."
        )
    try:
        return Task.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error, content)}") from None


def data_section(settings: Mapping[str, Any], **known: Any) -> schema.Data:
    """A task's [data] section, from the values in `known` and the --set options that replace them.

    It serves the commands that have no task file yet.
    """
    content = dict(known)
    for key, value in settings.items():
        if not key.startswith("data."):
            raise InputError(
                f"--set {key}: this command takes only the data's keys, such as data.header."
            )
        content[key.removeprefix("data.")] = value
    try:
        return schema.Data.model_validate(content)
    except ValidationError as error:
        problem = explain(error, content, list(schema.Data.model_fields))
        raise InputError(f"--set data.{problem}") from None


def explain(error: ValidationError, content: Any, known_keys: list[str] | None = None) -> str:
    """Describe the first problem that pydantic found in `content`, with its place.

    A misspelt key is compared with `known_keys`, or else with the keys of its section of a task.
    """
    problems = error.errors()
    # A misspelt key also makes the right key missing. The misspelling is the one to report.
    unknown_keys = [found for found in problems if found["type"] == "extra_forbidden"]
    problem = unknown_keys[0] if unknown_keys else problems[0]
    location = problem["loc"]
    where = _locate(location, content, missing=problem["type"] == "missing")
    match problem["type"]:
        case "extra_forbidden":
            known = known_keys or _keys_beside(location)
            return f"{where} is not a known key. {suggest(str(location[-1]), known)}"
        case "missing":
            return f"{where} is missing. Add it."
        case "union_tag_not_found":
            return f'{where} needs a type, such as type = "dense" or type = "adam".'
        case "union_tag_invalid":
            tag = problem["ctx"]["tag"]
            known_tags = problem["ctx"]["expected_tags"].replace("'", "").split(", ")
            return f"{where} has the unknown type {tag!r}. {suggest(tag, known_tags)}"
        case "value_error":
            cause = problem["ctx"]["error"]
            return f"{where}: {cause}." if where else f"{cause}."
    requirement = problem["msg"].replace("Input ", "").lower()
    return f"{where} is {problem['input']!r:.60}, but {requirement}."


def _read_toml(path: Path, name: str) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{name} is over 1 MB, the limit for a task file. "
            "For data, write a task with `harness new`."
        )
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None
    except RecursionError:
        raise _too_deep(name) from None


def _locate(location: tuple[int | str, ...], content: Any, *, missing: bool) -> str:
    """Write pydantic's location as a path into the file, such as model.layers[2].units.

    Pydantic adds a step that names the member of a union. Such a step is not in the file, so it is
    left out.
    """
    where = ""
    for step in location:
        if isinstance(content, list) and isinstance(step, int):
            where += f"[{step}]"
            content = content[step]
        elif isinstance(content, dict) and step in content:
            where += f".{step}"
            content = content[step]
    if missing:
        where += f".{location[-1]}"
    return where.lstrip(".")


def _keys_beside(location: tuple[int | str, ...]) -> list[str]:
    """The keys that are allowed in the section that holds `location`."""
    section_name = location[-2] if len(location) > 1 else "task"
    for section in [*vars(schema).values(), *schema.LAYER_SECTIONS]:
        is_section = isinstance(section, type) and issubclass(section, BaseModel)
        if is_section and section_name in _names_of(section):
            return list(section.model_fields)
    return []


def _names_of(section: type[BaseModel]) -> tuple[str, ...]:
    """What a location calls a section: any value of its `type` key, or else its class's name."""
    type_field = section.model_fields.get("type")
    tags = get_args(type_field.annotation) if type_field else ()
    return tags or (section.__name__.lower(),)


def _assign(content: dict[str, Any], key: str, value: Any) -> None:
    """Set the value at a key such as model.layers.0.units or model.layers[0].units."""
    parts = key.replace("[", ".").replace("]", "").split(".")
    steps = [int(part) if part.isdecimal() else part for part in parts]
    container: Any = content
    try:
        for step in steps[:-1]:
            container = container[step]
        container[steps[-1]] = value
    except (KeyError, IndexError, TypeError):
        raise InputError(
            f"--set {key}: the task has no such place. A key is like model.layers.0.units."
        ) from None


def _is_deeper(value: Any, limit: int) -> bool:
    """Whether tables and lists are nested in `value` more than `limit` levels deep."""
    if limit < 0:
        return True
    if isinstance(value, dict):
        return any(_is_deeper(item, limit - 1) for item in value.values())
    if isinstance(value, list):
        return any(_is_deeper(item, limit - 1) for item in value)
    return False


def _too_deep(place: str) -> InputError:
    return InputError(f"{place} is nested over {MAX_DEPTH} levels deep, the limit for a task file.")
