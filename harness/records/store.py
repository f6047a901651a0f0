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
    """Write a file atomically, so that a crash or a full disk leaves no half of it."""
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
    """Make a folder that git ignores, for files that hold this machine's paths."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        write_whole(folder / ".gitignore", "*\n")
    return folder


def save_record(record: Record, file: Path) -> None:
    """Store a record as one line of JSON."""
    write_whole(file, record.model_dump_json(by_alias=True) + "\n")


def load(results: str | Path) -> Results:
    """Read a folder with those below it, one record, or what `--json` printed.

    A damaged record does not stop the others: it is named in the results' `problems`.
    """
    path = Path(results)
    if not path.exists():
        raise InputError(f"{results} does not exist. Give a folder that `run` or `matrix` wrote.")
    if path.is_dir():
        folder = path
        files = sorted(file for file in path.rglob("*.json") if file.name not in NOT_RECORDS)
    else:
        folder = path.parent
        files = [path]

    records = []
    problems = []
    for file in files:
        try:
            records += read_records(file)
        except InputError as error:
            problems.append(str(error))
    records = _without_mended_failures(_without_copies(records))
    if not records and problems:
        raise InputError(" ".join(problems[:3]))
    if not records:
        raise InputError(f"{results} holds no records. Give a folder that `matrix` wrote.")
    records.sort(key=lambda record: record.started)
    return Results(records, folder, problems)


def read_records(file: Path) -> list[Record]:
    """Read a file that holds one record, or an array of them."""
    try:
        content = from_json(file.read_bytes().removeprefix(codecs.BOM_UTF8))
        items = content if isinstance(content, list) else [content]
        for item in items:
            _check_schema(item, file)
        return [Record.model_validate(item) for item in items]
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{file} is damaged: {key}: {first['msg'].lower()}.") from None
    except (ValueError, OSError) as error:
        raise InputError(f"{file} is damaged: {error}.") from None


def _check_schema(item: object, file: Path) -> None:
    if not isinstance(item, dict) or "schema" not in item:
        raise InputError(f"{file} is not a record. Move it out of the results.")
    schema = item["schema"]
    if isinstance(schema, int) and schema > SCHEMA:
        raise InputError(
            f"{file} has record schema {schema}, and this harness reads up to {SCHEMA}. Upgrade it."
        )


def _without_copies(records: list[Record]) -> list[Record]:
    """A copy of a record is no further evidence, so it must not count as a repeat."""
    unique: dict[Hashable, Record] = {}
    for record in records:
        identity = (_cell(record), record.started, record.status, *record.epoch_seconds)
        unique[identity] = record
    return list(unique.values())


def _without_mended_failures(records: list[Record]) -> list[Record]:
    """A report saved in the folder may still hold a failure that --resume has since run again."""
    succeeded_at = {_cell(record): record.started for record in records if record.status == "ok"}
    kept = []
    for record in records:
        succeeded_later = succeeded_at.get(_cell(record), "") > record.started
        if record.status == "ok" or not succeeded_later:
            kept.append(record)
    return kept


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
