"""Says in words which backend is fastest, and no more than the runs show."""

import itertools
import math
from collections.abc import Iterator, Sequence

from harness.analysis.one_time_costs import overtakings
from harness.analysis.rankings import Ranking, group
from harness.analysis.ratios import TIE_MARGIN
from harness.analysis.run_groups import RunGroup
from harness.render.text import figure, listed


def speed_text(ranking: Ranking) -> str:
    """Name the fastest, or those that may be, with their times. Then name the next one."""
    if not ranking.ranked:
        return "Nothing could be ranked."
    leader = ranking.ranked[0]
    if len(ranking.ranked) == 1:
        return f"Only {leader.name_and_mode} has a time: {_seconds(leader)}."

    times = listed([f"{runs.name_and_mode} at {_seconds(runs)}" for runs in ranking.contenders])
    if ranking.is_undecided:
        lead = f"Too few runs to tell which is fastest of {times}"
    elif len(ranking.contenders) > 1:
        lead = f"{times} are tied for fastest, within {TIE_MARGIN - 1:.0%}"
    elif ranking.rests_on_one_run:
        lead = f"{leader.name_and_mode} was fastest in one run, at {_seconds(leader)}"
    else:
        lead = f"{leader.name_and_mode} is fastest, at {_seconds(leader)}"
    if not ranking.slower:
        return f"{lead}."
    return f"{lead}; {_runner_up(ranking)}."


def one_time_costs_text(ranking: Ranking) -> str:
    """Say after how many steps the order turns. The text is empty if it never would."""
    found = overtakings(ranking)
    if not found:
        return ""
    leader = ranking.ranked[0].name_and_mode
    sentences = [f"One-time costs decided the order of these {found[0].trained_steps:,} steps."]
    for overtaking in found:
        percent = math.floor(overtaking.one_time_share * 100)  # so that 99.6% is not called all
        sentences.append(
            f"{overtaking.runs.name_and_mode} spent {percent}% of its time on them, "
            f"but its step takes {figure(overtaking.step_us)} µs "
            f"against {figure(overtaking.leader_step_us)}, "
            f"so it would overtake {leader} after about {overtaking.after_steps:,} steps."
        )
    return " ".join(sentences)


def sweep_notes(rankings: Sequence[Ranking]) -> Iterator[str]:
    """Say, for each task with several settings, who is fastest at which."""
    contested = [ranking for ranking in rankings if len(ranking.ranked) > 1]
    for name, sweep in group(contested, lambda ranking: ranking.name).items():
        if len(sweep) > 1:
            yield f"{name}: {_sweep_text(sweep)}."


def _sweep_text(sweep: list[Ranking]) -> str:
    stretches = []
    for outcome, stretch in itertools.groupby(sweep, _outcome):
        settings = " and ".join(ranking.setting for ranking in stretch)
        stretches.append(f"{outcome} at {settings}")
    prefix = "in single runs, " if any(ranking.rests_on_one_run for ranking in sweep) else ""

    # The winner has changed only if no backend can be the fastest at every setting.
    contenders = [{runs.name_and_mode for runs in ranking.contenders} for ranking in sweep]
    if not set.intersection(*contenders):
        return f"{prefix}the winner changes: {'; '.join(stretches)}"
    if len(stretches) == 1 and not sweep[0].is_undecided:
        return f"{prefix}the fastest at every setting: {_outcome(sweep[0])}"
    return f"{prefix}no change of winner is shown: {'; '.join(stretches)}"


def _outcome(ranking: Ranking) -> str:
    """Who is fastest at one setting, with the modes if the ranking has more than one."""
    one_mode = len({runs.mode for runs in ranking.ranked}) == 1
    names = {runs: runs.name if one_mode else runs.name_and_mode for runs in ranking.contenders}
    if ranking.is_undecided:
        times = [f"{name} ({_seconds(runs)})" for runs, name in names.items()]
        return f"too few runs to tell between {listed(times)}"
    winners = listed(sorted(names.values()))
    return f"{winners} tied" if len(names) > 1 else winners


def _runner_up(ranking: Ranking) -> str:
    runs = ranking.slower[0]
    ratio = ranking.ratios[runs]
    times = f"{figure(ratio.value)} times as long"
    if len(ranking.contenders) > 1:
        times += f" as {ranking.ranked[0].name_and_mode}"
    if not ratio.is_bounded:
        return f"{runs.name_and_mode} took {times} (one run, no interval)"
    interval = f"95% interval {figure(ratio.low)} to {figure(ratio.high)}"
    return f"{runs.name_and_mode} takes {times} ({interval})"


def _seconds(runs: RunGroup) -> str:
    assert runs.time is not None
    return f"{figure(runs.time.value)} s"
