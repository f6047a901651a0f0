"""The options that several commands share. A group of them is written as an empty function's parameters."""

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
    Texts, Option("--task", help="Built-in names or task files. Repeat it, or use commas.")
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
        str, Option(help="total (the shortest run) or step (the fastest steady step).")
    ] = "total",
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
) -> None: ...


def repeating(
    repeats: Annotated[int, Option(help="Repeat k uses seed + k.")] = 1,
    jobs: Annotated[int, Option(help="Cells to run side by side, each on its own cores.")] = 1,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or local.")
    ] = None,
) -> None: ...


def timing(
    verify: Annotated[bool, Option(help="Check each training against the reference.")] = True,
    resume: Annotated[
        Path | None,
        Option(metavar="DIR", help="Run what is missing or failed in a results folder."),
    ] = None,
) -> None: ...


def table(
    columns: Annotated[
        Texts,
        Option(
            help="More columns: startup, compile, throughput, memory, latency, payback, techniques, or all."
        ),
    ] = None,
    target_accuracy: Annotated[
        float | None, Option(help="Show the training time to reach this test accuracy.")
    ] = None,
) -> None: ...


def thresholds(
    threshold: Annotated[
        str | None, Option(help="For time, such as 10%. [default: 5% interleaved, or else 25%]")
    ] = None,
    memory_threshold: Annotated[str | None, Option(help="[default: 10%]")] = None,
    accuracy_threshold: Annotated[
        str | None, Option(help="A fall in accuracy or R². [default: 0.01]")
    ] = None,
    loss_threshold: Annotated[str | None, Option(help="[default: 10%]")] = None,
) -> None: ...


def sharing(*groups: Command) -> Callable[[Command], Command]:
    """Typer reads a command's signature, so this puts the groups' parameters in place of its **options."""

    def decorate(command: Command) -> Command:
        own = [
            item
            for item in inspect.signature(command).parameters.values()
            if item.kind != item.VAR_KEYWORD
        ]
        shared = [item for group in groups for item in inspect.signature(group).parameters.values()]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {item.name: item.annotation for item in (*own, *shared)}
        return command

    return decorate


def parse_sweeps(texts: Texts) -> dict[str, list[Any]]:
    sweeps: dict[str, list[Any]] = {}
    for key, values in map(_key_and_value, texts or ()):
        parsed = _toml(f"[{values}]")
        parts = (
            parsed
            if isinstance(parsed, list)
            else [_toml(part.strip()) for part in values.split(",")]
        )
        sweeps.setdefault(key, []).extend([values] if values == "," else parts)
    return sweeps


def parse_settings(texts: Texts) -> dict[str, Any]:
    return {key: _toml(value) for key, value in map(_key_and_value, texts or ())}


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write KEY=VALUE, as in train.batch_size=32.")
    return key.strip(), value


def _toml(text: str) -> Any:
    """Values are TOML, but a word needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
