"""A comparison as Markdown, for a pull request."""

from harness.analysis.checks import MAX_REPEATS, MEASURES, Check
from harness.analysis.comparison import Comparison, Judged
from harness.analysis.intervals import Estimate
from harness.render.text import estimate_text, figure, markdown_table, markdown_text

_MARKS = {"pass": "", "fail": " WORSE", "undecided": " ?"}
_HOW_MEASURED = {
    True: "Where base and head were interleaved, time is judged in pairs, and its default threshold is 5%.",
    False: "Where base and head were measured apart, drift counts as change, so time's default threshold is 25%.",
}
_UNITS = {"time": " s", "memory": " MB"}


def comparison_markdown(comparison: Comparison) -> str:
    headings = ["task", "backend", "mode", *(measure.name for measure in MEASURES), "verdict"]
    judged = [cell for cell in comparison.cells if cell.checks]
    limits = dict.fromkeys(
        f"{own.measure.name} {own.threshold * 100:.3g}%" for cell in judged for own in cell.checks
    )
    notes = [
        *(_HOW_MEASURED[kind] for kind in dict.fromkeys(cell.interleaved for cell in judged)),
        *[f"Thresholds: {', '.join(limits)}. Intervals are at {(1 - comparison.alpha) * 100:.4g}%."]
        * bool(judged),
        *(
            f"{cell.title}, {cell.backend}: {text.rstrip('.')}."
            for cell in comparison.cells
            if (text := cell.problem or cell.remark)
        ),
    ]
    table = markdown_table(headings, [_row(cell) for cell in comparison.cells])
    return "\n\n".join(
        [_headline(comparison), table, "\n".join(f"- {markdown_text(note)}" for note in notes)]
    )


def _headline(comparison: Comparison) -> str:
    if comparison.verdict == "pass":
        unjudged = sum(not cell.checks for cell in comparison.cells)
        return (
            "**Pass.** The head is no worse than the base."
            + f" {unjudged} cell(s) were not judged." * (unjudged > 0)
        )
    if comparison.verdict == "fail":
        count = sum(cell.verdict == "fail" for cell in comparison.cells)
        return f"**Fail.** The head is worse, or has no result, in {count} of {len(comparison.cells)} cell(s)."
    if not any(cell.checks for cell in comparison.cells):
        return "**Undecided.** No cell has a timing in both base and head."
    needed = (
        f"About {comparison.repeats_needed}"
        if comparison.repeats_needed
        else f"Over {MAX_REPEATS:,}"
    )
    return f"**Undecided.** There is too little evidence. {needed} repeats of each side would settle it."


def _row(cell: Judged) -> list[str]:
    texts = {check.measure.name: _change(check) for check in cell.checks}
    verdict = cell.verdict if cell.checks or cell.problem else "not judged"
    return [
        cell.title,
        cell.backend,
        cell.mode,
        *(texts.get(measure.name, "") for measure in MEASURES),
        verdict,
    ]


def _change(check: Check) -> str:
    harm = check.harm
    if check.measure.is_cost:
        change = estimate_text(harm, lambda share: f"{share:+.1%}" if share < 100 else "far more")
    else:
        change = estimate_text(
            Estimate(-harm.value, -harm.high, -harm.low)
            if harm.is_bounded
            else Estimate(-harm.value),
            "{:+z.3f}".format,
        )
    values = f"{figure(check.base)} → {figure(check.head)}{_UNITS.get(check.measure.name, '')}"
    return f"{values}, {change}{_MARKS[check.verdict]}"
