"""The options that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from harness.errors import InputError

Texts = list[str] | None

Task = Annotated[str, Option(help="A built-in task's name, or a task file.")]
Backend = Annotated[str, Option(help="A built-in backend's name, name@version, or a backend's path.")]
Tasks = Annotated[Texts, Option("--task", help="Built-in names or task files. Repeat it, or use commas.")]
Backends = Annotated[Texts, Option("--backend", help="Names, name@version or paths. Repeat it, or use commas.")]
Modes = Annotated[
    Texts, Option("--mode", help="tuned (the framework at its best), stock (its tutorial loop), or both.")
]
Seed = Annotated[int, Option(help="Sets the split, the initial weights and the batch order.")]
Repeats = Annotated[int, Option(help="Repeat k uses seed + k.")]
Epochs = Annotated[int | None, Option(help="Replaces the task's.")]
Settings = Annotated[Texts, Option("--set", metavar="KEY=V1,V2", help="Replace a key of the task; a list is a sweep.")]
Quick = Annotated[bool, Option("--quick", help="A small fixed budget of rows and epochs.")]
TuneFor = Annotated[str, Option(help="total (the shortest run) or step (the fastest steady step).")]
Threads = Annotated[Texts, Option("--threads", metavar="N,N", help="Cores for each training. [default: all]")]
Device = Annotated[str, Option(help="cpu or cuda.")]
Timeout = Annotated[float | None, Option(help="Seconds after which one measurement fails.")]
Out = Annotated[Path | None, Option(help="The results folder. [default: a new one in results/runs]")]
Offline = Annotated[bool, Option("--offline", help="Download nothing and install nothing.")]
Verify = Annotated[bool, Option(help="Check each training against the reference.")]
Json = Annotated[bool, Option("--json", help="Print one JSON array of records, and nothing else.")]


def parse_settings(texts: Texts) -> dict[str, list[Any]]:
    """Values are TOML, but a word needs no quotes."""
    settings: dict[str, list[Any]] = {}
    for text in texts or ():
        key, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"--set {text}: write KEY=VALUE, as in train.batch_size=32,256.")
        parsed = _toml(f"[{values}]")
        parts = parsed if isinstance(parsed, list) else [_toml(part.strip()) for part in values.split(",")]
        settings.setdefault(key.strip(), []).extend(parts)
    return settings


def _toml(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
