"""How a command ends: its warnings and its exit code."""

import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.records.record import Record


class Exit(IntEnum):
    """The exit codes, which docs/commands.md lists."""

    FINE = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    MEASUREMENT_FAILED = 3
    TOO_LITTLE_EVIDENCE = 4
    INTERRUPTED = 130


def warn(messages: Iterable[str], level: str = "warning") -> None:
    """Print each message to standard error, as one line that starts with `level`."""
    from harness.render.text import terminal_text

    for message in messages:
        print(f"{level}: {terminal_text(message)}", file=sys.stderr)


def exit_code(
    records: Sequence["Record"], *, named_tasks: bool, named_backends: bool, needs_proof: bool
) -> Exit:
    """Return the exit code of a command that measured `records`.

    A skipped or unsupported cell is a failure only where it leaves the whole table, or a task or
    backend that the user named, without a result. An inconclusive proof counts only with
    `needs_proof`, where the proof is all that was asked for.
    """
    if any(record.verified is False for record in records):
        return Exit.CHECK_FAILED
    finished = [record for record in records if record.status == "ok"]
    if not finished or any(record.status == "failed" for record in records):
        return Exit.MEASUREMENT_FAILED
    if named_tasks and _tasks(finished) != _tasks(records):
        return Exit.MEASUREMENT_FAILED
    if named_backends and _backends(finished) != _backends(records):
        return Exit.MEASUREMENT_FAILED
    if needs_proof and any(record.is_inconclusive for record in records):
        return Exit.TOO_LITTLE_EVIDENCE
    return Exit.FINE


def _tasks(records: Sequence["Record"]) -> set[str]:
    return {record.task for record in records}


def _backends(records: Sequence["Record"]) -> set[str]:
    return {record.backend for record in records}
