"""Says what guessing scores on a user's own data, and when the model is no better."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harness.analysis.rankings import Ranking, group
from harness.records.record import Record, flatten
from harness.render.text import figure, listed

BARELY_BETTER = 0.98  # of guessing's loss


class _Score(NamedTuple):
    name: str
    key: str  # a record's keys are this, after "test_" and after "guess_"
    show: Callable[[float], str]
    higher_is_better: bool


_ACCURACY = _Score("accuracy", "accuracy", "{:.4f}".format, higher_is_better=True)
_LOSS = _Score("loss", "loss", "{:#.4g}".format, higher_is_better=False)
_RMSE = _Score("RMSE", "rmse", figure, higher_is_better=False)
_R2 = _Score("R²", "r2", "{:z.4f}".format, higher_is_better=True)


def guessing_notes(rankings: Sequence[Ranking]) -> Iterator[str]:
    """Give a note for each task on a user's own data, or for each setting where those differ."""
    for name, sweep in group(rankings, lambda ranking: ranking.name).items():
        for text, alike in group(sweep, _text).items():
            if not text:
                continue
            if len(alike) == len(sweep):
                yield f"{name}: {text}"
            else:
                yield f"{name}, {listed([ranking.setting for ranking in alike])}: {text}"


def _text(ranking: Ranking) -> str:
    if not flatten(ranking.first.resolved_task).get("data.path"):
        return ""
    scored = {}
    for runs in ranking.groups:
        records = [record for record in runs.finished if _pair(record, _LOSS)]
        if records and not runs.has_mismatch:
            scored[runs.name_and_mode] = records
    if not scored:
        return ""

    # The seed makes the split, so every backend has the same guess for one seed.
    by_seed = {record.seed: record for records in scored.values() for record in records}
    sentences = [_guess_sentence(list(by_seed.values()))]
    for shortfall, names in group(scored, lambda name: _shortfall(scored[name])).items():
        if shortfall:
            model = "The model" if len(names) == len(scored) else f"The model from {listed(names)}"
            sentences.append(f"{model} is {shortfall}.")
    return " ".join(sentences)


def _guess_sentence(records: list[Record]) -> str:
    first = records[0]
    loss = flatten(first.resolved_task).get("train.loss")
    if loss == "mae":
        guess = "the training rows' median"
    elif first.guess_rmse is not None:
        guess = "the training rows' mean"
    elif loss == "binary_cross_entropy" and not first.classes:
        guess = "each target's commonest answer in the training rows"
    else:
        guess = "the training rows' commonest class"
    figures = []
    for score, pairs in _pairs_by_score(records).items():
        median = statistics.median(guessed for _, guessed in pairs)
        figures.append(f"{score.name} {score.show(median)}")
    return f"guessing {guess} scores {listed(figures)} on the test rows."


def _shortfall(records: list[Record]) -> str:
    """How the model falls short, if it does. Each run is held against its own split's guess."""
    pairs_by_score = _pairs_by_score(records)
    no_better = []
    for score, pairs in pairs_by_score.items():
        difference = statistics.median(model - guessed for model, guessed in pairs)
        gain = difference if score.higher_is_better else -difference
        if gain <= 0:
            no_better.append(score.name)
    if len(no_better) == len(pairs_by_score):
        return "no better than guessing"
    if no_better:
        return f"no better than guessing in {listed(no_better)}"
    losses = _pairs(records, _LOSS)
    if statistics.median(model - BARELY_BETTER * guessed for model, guessed in losses) > 0:
        return f"barely better than guessing: its loss is lower by under {1 - BARELY_BETTER:.0%}"
    return ""


def _pairs_by_score(records: list[Record]) -> dict[_Score, list[tuple[float, float]]]:
    # A regression's loss may be in scaled units, so RMSE stands for it.
    scores = (_RMSE, _R2) if _pairs(records, _RMSE) else (_ACCURACY, _LOSS)
    pairs = {score: _pairs(records, score) for score in scores}
    return {score: found for score, found in pairs.items() if found}


def _pairs(records: list[Record], score: _Score) -> list[tuple[float, float]]:
    pairs = [_pair(record, score) for record in records]
    return [pair for pair in pairs if pair]


def _pair(record: Record, score: _Score) -> tuple[float, float] | None:
    """The model's score and guessing's, if the record has both."""
    model = getattr(record, f"test_{score.key}")
    guessed = getattr(record, f"guess_{score.key}")
    return None if model is None or guessed is None else (model, guessed)
