"""The command line: a thin layer over the Python calls.

Commands import what they need only when they run, so that --help is quick.
"""

import sys

import typer

from harness.cli import inspecting, judging, measuring, own_data
from harness.cli.exits import Exit, warn
from harness.errors import InputError, MeasurementError

app = typer.Typer(
    help=(
        "Compare deep-learning frameworks on one task, and prove that they computed the same thing."
    ),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    measuring.run,
    measuring.matrix,
    measuring.verify,
    inspecting.report,
    judging.compare,
    judging.gate,
    own_data.new,
    own_data.describe,
    own_data.predict,
    inspecting.cache,
):
    app.command()(command)
app.command("list")(inspecting.inventory)


def main() -> None:
    """Run the command line, and turn each expected error into one line and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        # A page or a CSV that is piped to a file is UTF-8, whatever the locale.
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="harness")
    except InputError as error:
        _fail(str(error), Exit.BAD_INPUT)
    except MeasurementError as error:
        _fail(str(error), Exit.MEASUREMENT_FAILED)
    except MemoryError:
        message = "the harness ran out of memory. Use less data or a smaller model."
        _fail(message, Exit.MEASUREMENT_FAILED)
    except OSError as error:
        message = f"{error.strerror or error}."
        if error.filename:
            message = f"{error.filename}: {message}"
        _fail(message, Exit.BAD_INPUT)


def _fail(message: str, code: Exit) -> None:
    warn([message], "error")
    sys.exit(code)
