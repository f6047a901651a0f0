"""A task file's text, with the reason for each choice beside it."""

from collections.abc import Sequence

from harness.authoring.choices import Choice
from harness.render.text import terminal_text, toml_text

Sections = dict[str, dict[str, Choice]]


def task_text(name: str, sections: Sections, notes: Sequence[str]) -> str:
    lines = [
        *(f"# {terminal_text(note)}." for note in notes),
        "format = 1",
        f"name = {toml_text(name)}",
    ]
    for section, choices in sections.items():
        lines += ["", f"[{section}]"]
        for key, choice in choices.items():
            if key in ("layers", "drop"):
                items = [
                    item if isinstance(item, Choice) else Choice(item) for item in choice.value
                ]
                lines += [
                    f"{key} = [{_comment(choice)}",
                    *(f"  {toml_text(item.value)},{_comment(item)}" for item in items),
                    "]",
                ]
            else:
                lines.append(f"{key} = {toml_text(choice.value)}{_comment(choice)}")
    return "\n".join(lines) + "\n"


def _comment(choice: Choice) -> str:
    return f"  # {terminal_text(choice.reason)}" if choice.reason else ""
