"""A task file's text, with the reason for each choice beside it."""

from collections.abc import Sequence

from harness.authoring.choices import Choice
from harness.authoring.sections import Sections
from harness.render.text import terminal_text, toml_text

LIST_KEYS = ("layers", "drop")  # written with each item on a line of its own
GROUP_WIDTH = 100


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
    """An item is either a plain value, or a Choice that holds several values with one reason."""
    lines = [f"{key} = [{_comment(choice)}"]
    for value in choice.value:
        if isinstance(value, Choice):
            lines += _group_lines(value)
        else:
            lines.append(f"  {toml_text(value)},")
    lines.append("]")
    return lines


def _group_lines(group: Choice) -> list[str]:
    """Fill lines with the group's values, and put its reason at the end of the first."""
    lines = [" "]
    for value in group.value:
        text = f" {toml_text(value)},"
        if lines[-1].strip() and len(lines[-1] + text) > GROUP_WIDTH:
            lines.append(" ")
        lines[-1] += text
    lines[0] += _comment(group)
    return lines


def _comment(choice: Choice) -> str:
    return f"  # {terminal_text(choice.reason)}" if choice.reason else ""
