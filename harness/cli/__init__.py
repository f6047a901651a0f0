"""The command line: a thin layer over the Python calls. Commands import their work late, so that --help is quick."""

import sys

import typer

from harness.cli import inspecting, measuring
from harness.cli.exits import Exit
from harness.errors import InputError

app = typer.Typer(
    help="Compare deep-learning frameworks on one task, and prove that they computed the same thing.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(measuring.run)
app.command()(measuring.matrix)
app.command()(measuring.verify)
app.command()(inspecting.report)
app.command("list")(inspecting.inventory)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="harness")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}.", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT)
