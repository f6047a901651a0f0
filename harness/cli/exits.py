"""How a command ends: its warnings and its exit code."""

import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.records.record import Record


class Exit(IntEnum):
    FINE = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    MEASUREMENT_FAILED = 3
    TOO_LITTLE_EVIDENCE = 4
    INTERRUPTED = 130


def warn(messages: Iterable[str], level: str = "warning") -> None:
    from harness.render.text import terminal_text

    for message in messages:
        print(f"{level}: {terminal_text(message)}", file=sys.stderr)


def exit_code(records: Sequence["Record"], *, named_tasks: bool, named_backends: bool) -> Exit:
    """A skipped or unsupported cell counts only where it leaves something that the user named without a result."""
    if any(record.verified is False for record in records):
        return Exit.CHECK_FAILED
    done = [record for record in records if record.status == "ok"]
    lacking = (
        named_tasks and {record.task for record in records} != {record.task for record in done}
    ) or (
        named_backends
        and {record.backend for record in records} != {record.backend for record in done}
    )
    failed = lacking or not done or any(record.status == "failed" for record in records)
    return Exit.MEASUREMENT_FAILED if failed else Exit.FINE
