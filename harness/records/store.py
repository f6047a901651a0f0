"""A results folder: a JSON file for each record, written whole or not at all."""

import codecs
import contextlib
import os
import secrets
from collections.abc import Hashable
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from harness.errors import InputError
from harness.records.record import SCHEMA, Record
from harness.records.results import Results

NOT_RECORDS = ("model.json",)  # a model may be saved inside its results folder


def write_whole(file: Path, content: str | bytes) -> None:
    partial = file.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def local_folder(folder: Path) -> Path:
    """For files with this machine's paths in them, which git must not publish with the records."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        write_whole(folder / ".gitignore", "*\n")
    return folder


def save_record(record: Record, file: Path) -> None:
    write_whole(file, record.model_dump_json(by_alias=True) + "\n")


def load(results: str | Path) -> Results:
    """Read a folder with those below it, a record, or what `--json` printed. Damaged records go to `problems`."""
    path = Path(results)
    if not path.exists():
        raise InputError(f"{results} does not exist. Give a folder that `run` or `matrix` wrote.")
    loaded = Results(folder=path if path.is_dir() else path.parent)
    unique: dict[Hashable, Record] = {}  # a copy of a record is no further evidence
    found = (file for file in path.rglob("*.json") if file.name not in NOT_RECORDS)
    for file in sorted(found) if path.is_dir() else [path]:
        try:
            unique |= {
                (_cell(own), own.started, own.status, *own.epoch_seconds): own
                for own in read_records(file)
            }
        except InputError as error:
            loaded.problems.append(str(error))
    # Nor is a copy of a failure that --resume has since mended.
    mended = {_cell(record): record.started for record in unique.values() if record.status == "ok"}
    loaded += (
        own
        for own in unique.values()
        if own.status == "ok" or mended.get(_cell(own), "") <= own.started
    )
    if not loaded:
        raise InputError(
            " ".join(loaded.problems[:3])
            or f"{results} holds no records. Give a folder that `matrix` wrote."
        )
    loaded.sort(key=lambda record: record.started)
    return loaded


def _cell(record: Record) -> Hashable:
    return (
        record.run_id,
        record.task,
        record.backend,
        record.mode,
        record.seed,
        record.threads,
        repr(record.settings),
    )


def read_records(file: Path) -> list[Record]:
    try:
        content = from_json(file.read_bytes().removeprefix(codecs.BOM_UTF8))
        items = content if isinstance(content, list) else [content]
        for item in items:
            if not isinstance(item, dict) or "schema" not in item:
                raise InputError(f"{file} is not a record. Move it out of the results.")
            if isinstance(item["schema"], int) and item["schema"] > SCHEMA:
                raise InputError(
                    f"{file} has record schema {item['schema']}, and this harness reads up to {SCHEMA}. Upgrade it."
                )
        return [Record.model_validate(item) for item in items]
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{file} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg'].lower()}."
        ) from None
    except (ValueError, OSError) as error:
        raise InputError(f"{file} is damaged: {error}.") from None
