"""The options that several commands share.

A group of options is written as the parameters of an empty function, which `sharing` adds to a
command.
"""

import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from harness.errors import InputError

Texts = list[str] | None
Command = Callable[..., None]

Tasks = Annotated[
    Texts, Option("--task", help="Built-in names, all, or task files. Repeat it, or use commas.")
]
Backends = Annotated[
    Texts, Option("--backend", help="Names, name@version or paths. Repeat it, or use commas.")
]
Settings = Annotated[
    Texts,
    Option("--set", metavar="KEY=VALUE", help="Set a key of the task, such as data.header=true."),
]
Offline = Annotated[bool, Option("--offline", help="Download nothing and install nothing.")]
Json = Annotated[bool, Option("--json", help="Print one JSON array, and nothing else.")]
OutFile = Annotated[Path | None, Option(help="A file to write. [default: standard output]")]


def training(
    mode: Annotated[
        Texts, Option(help="tuned (the framework at its best), stock (its tutorial loop), or both.")
    ] = None,
    seed: Annotated[
        int, Option(help="Sets the split, the initial weights and the batch order.")
    ] = 0,
    epochs: Annotated[int | None, Option(help="Replaces the task's.")] = None,
    set: Annotated[
        Texts, Option(metavar="KEY=V1,V2", help="Replace a key of the task; a list is a sweep.")
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="A small fixed budget of rows and epochs.")
    ] = False,
    tune_for: Annotated[
        str | None,
        Option(help="total (the shortest run) or step (the fastest steady step). [default: total]"),
    ] = None,
    threads: Annotated[
        Texts, Option(metavar="N,N", help="Cores for each training. [default: all]")
    ] = None,
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
    timeout: Annotated[
        float | None, Option(help="Seconds after which one measurement fails.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The results folder. [default: a new one in results/runs]")
    ] = None,
    offline: Offline = False,
    json: Json = False,
) -> None:
    """The options of every command that trains."""


def repeating(
    repeats: Annotated[int, Option(help="Repeat k uses seed + k.")] = 1,
    jobs: Annotated[int, Option(help="Cells to run side by side, each on its own cores.")] = 1,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or local.")
    ] = None,
) -> None:
    """The options that say how often and where the cells run."""


def timing(
    verify: Annotated[bool, Option(help="Check each training against the reference.")] = True,
    resume: Annotated[
        Path | None,
        Option(metavar="DIR", help="Run what is missing or failed in a results folder."),
    ] = None,
) -> None:
    """The options of the commands that time a training."""


def table(
    columns: Annotated[
        Texts,
        Option(
            help="More columns: startup, compile, throughput, memory, latency, payback, "
            "techniques, or all."
        ),
    ] = None,
    target_accuracy: Annotated[
        float | None, Option(help="Show the training time to reach this test accuracy.")
    ] = None,
) -> None:
    """The options that add columns to the table."""


def thresholds(
    threshold: Annotated[
        str | None, Option(help="For time, such as 10%. [default: 5% interleaved, or else 25%]")
    ] = None,
    memory_threshold: Annotated[str | None, Option(help="[default: 10%]")] = None,
    accuracy_threshold: Annotated[
        str | None, Option(help="A fall in accuracy or R². [default: 0.01]")
    ] = None,
    loss_threshold: Annotated[str | None, Option(help="[default: 10%]")] = None,
) -> None:
    """The options that say how much worse a head may be than its base."""


def sharing(*groups: Command) -> Callable[[Command], Command]:
    """Return a decorator that gives a command the options of `groups`.

    Typer reads a command's signature, so the groups' parameters take the place of its **options.
    """

    def decorate(command: Command) -> Command:
        declared = inspect.signature(command).parameters.values()
        parameters = [item for item in declared if item.kind != item.VAR_KEYWORD]
        for group in groups:
            parameters += inspect.signature(group).parameters.values()
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {item.name: item.annotation for item in parameters}
        return command

    return decorate


def parse_sweeps(texts: Texts) -> dict[str, list[Any]]:
    """Read each `--set KEY=V1,V2` as a key and its list of values."""
    sweeps: dict[str, list[Any]] = {}
    for text in texts or ():
        key, values = _key_and_value(text)
        sweeps.setdefault(key, []).extend(_toml_values(values))
    return sweeps


def parse_settings(texts: Texts) -> dict[str, Any]:
    """Read each `--set KEY=VALUE` as a key and its one value."""
    settings = {}
    for text in texts or ():
        key, value = _key_and_value(text)
        settings[key] = _toml_value(value)
    return settings


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write KEY=VALUE, as in train.batch_size=32.")
    return key.strip(), value


def _toml_values(text: str) -> list[Any]:
    if text == ",":  # a comma alone is a value, such as a table's delimiter
        return [text]
    # Reading it as an array keeps the commas inside strings, arrays and tables.
    array = _toml_value(f"[{text}]")
    if isinstance(array, list):
        return array
    return [_toml_value(part.strip()) for part in text.split(",")]


def _toml_value(text: str) -> Any:
    """Values are TOML, but a word needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
