"""A comparison as Markdown, for a pull request."""

from harness.analysis.checks import MAX_REPEATS, MEASURES, Check
from harness.analysis.comparison import Comparison, JudgedCell
from harness.render.text import estimate_text, figure, markdown_table, markdown_text

_MARKS = {"pass": "", "fail": " WORSE", "undecided": " ?"}
_UNITS = {"time": " s", "memory": " MB"}
_INTERLEAVED_NOTE = (
    "Where base and head were interleaved, time is judged in pairs, "
    "and its default threshold is 5%."
)
_APART_NOTE = (
    "Where base and head were measured apart, drift counts as change, "
    "so time's default threshold is 25%."
)


def comparison_markdown(comparison: Comparison) -> str:
    """Return the verdict in a sentence, a table with a row for each cell, and notes."""
    headings = ["task", "backend", "mode", *(measure.name for measure in MEASURES), "verdict"]
    table = markdown_table(headings, [_row(cell) for cell in comparison.cells])
    notes = "\n".join(f"- {markdown_text(note)}" for note in _notes(comparison))
    headline = _headline(comparison)
    inconclusive = sum(cell.caveat is not None for cell in comparison.cells)
    if inconclusive:
        headline += f" The proof was inconclusive in {inconclusive} cell(s)."
    return "\n\n".join([headline, table, notes])


def _headline(comparison: Comparison) -> str:
    cells = comparison.cells
    if comparison.verdict == "pass":
        headline = "**Pass.** The head is no worse than the base."
        unjudged = sum(not cell.checks for cell in cells)
        if unjudged:
            headline += f" {unjudged} cell(s) were not judged."
        return headline
    if comparison.verdict == "fail":
        failed = sum(cell.verdict == "fail" for cell in cells)
        return (
            f"**Fail.** The head is worse, or has no result, in {failed} of {len(cells)} cell(s)."
        )
    if not any(cell.checks for cell in cells):
        return "**Undecided.** No cell has a timing in both base and head."
    repeats = comparison.repeats_needed
    needed = f"About {repeats}" if repeats else f"Over {MAX_REPEATS:,}"
    return (
        "**Undecided.** There is too little evidence. "
        f"{needed} repeats of each side would settle it."
    )


def _notes(comparison: Comparison) -> list[str]:
    checked = [cell for cell in comparison.cells if cell.checks]
    how_measured = [_INTERLEAVED_NOTE if cell.interleaved else _APART_NOTE for cell in checked]
    notes = list(dict.fromkeys(how_measured))
    if checked:
        checks = [check for cell in checked for check in cell.checks]
        thresholds = [f"{check.measure.name} {check.threshold * 100:.3g}%" for check in checks]
        listed = ", ".join(dict.fromkeys(thresholds))
        confidence = (1 - comparison.alpha) * 100
        notes.append(f"Thresholds: {listed}. Intervals are at {confidence:.4g}%.")
    for cell in comparison.cells:
        reason = cell.problem or cell.remark or cell.caveat
        if reason:
            notes.append(f"{cell.title}, {cell.backend}: {reason.rstrip('.')}.")
    for cell in comparison.cells:
        if cell.other_changes:
            notes.append(
                f"{cell.backend}: base and head also differ in {cell.other_changes}. "
                "A change may come from those."
            )
    return list(dict.fromkeys(notes))


def _row(cell: JudgedCell) -> list[str]:
    change_of = {check.measure.name: _change(check) for check in cell.checks}
    changes = [change_of.get(measure.name, "") for measure in MEASURES]
    verdict = cell.verdict if cell.is_judged else "not judged"
    return [cell.title, cell.backend, cell.mode, *changes, verdict]


def _change(check: Check) -> str:
    if check.measure.is_cost:
        change = estimate_text(check.harm, _percentage)
    else:  # a score's harm is its fall
        change = estimate_text(check.harm.negated(), "{:+z.3f}".format)
    unit = _UNITS.get(check.measure.name, "")
    return f"{figure(check.base)} → {figure(check.head)}{unit}, {change}{_MARKS[check.verdict]}"


def _percentage(share: float) -> str:
    return f"{share:+.1%}" if share < 100 else "far more"
