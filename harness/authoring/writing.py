"""A task file's text, with the reason for each choice beside it."""

from collections.abc import Sequence

from harness.authoring.choices import Choice
from harness.authoring.sections import Sections
from harness.render.text import terminal_text, toml_text

LIST_KEYS = ("layers", "drop")  # written with each item on a line of its own


def task_text(name: str, sections: Sections, notes: Sequence[str]) -> str:
    """Write a task as TOML, with the notes on its data as comments at the top."""
    lines = [f"# {terminal_text(note)}." for note in notes]
    lines.append("format = 1")
    lines.append(f"name = {toml_text(name)}")
    for section, choices in sections.items():
        lines += ["", f"[{section}]"]
        for key, choice in choices.items():
            if key in LIST_KEYS:
                lines += _list_lines(key, choice)
            else:
                lines.append(f"{key} = {toml_text(choice.value)}{_comment(choice)}")
    return "\n".join(lines) + "\n"


def _list_lines(key: str, choice: Choice) -> list[str]:
    """An item is either a plain value, or a Choice with a reason of its own."""
    lines = [f"{key} = [{_comment(choice)}"]
    for value in choice.value:
        item = value if isinstance(value, Choice) else Choice(value)
        lines.append(f"  {toml_text(item.value)},{_comment(item)}")
    lines.append("]")
    return lines


def _comment(choice: Choice) -> str:
    return f"  # {terminal_text(choice.reason)}" if choice.reason else ""
