"""Says whether a ranking's backends computed the same thing, and no more than was shown."""

from harness.analysis.curves import CurveCheck, Parting, check_curves
from harness.analysis.rankings import Ranking
from harness.render.text import figure


def agreement(ranking: Ranking) -> str:
    """Return what the proofs and the loss curves show. The text is empty if nothing finished."""
    if not any(runs.finished for runs in ranking.groups):
        return ""
    curves = check_curves(ranking)
    verdict = _unproved(ranking) or _proved(ranking, curves)
    return f"{verdict} {partings_text(curves.partings)}".strip()


def partings_text(partings: list[Parting]) -> str:
    """Say whose loss curves part, from which epoch, and by how much."""
    sentences = [_parting_sentence(parting) for parting in partings]
    if partings and all(parting.is_unstable for parting in partings):
        sentences.append(
            "These losses all jump at times, and correct runs of an unstable training part too: "
            "try a lower learning rate."
        )
    return " ".join(sentences)


def _parting_sentence(parting: Parting) -> str:
    name = parting.curve.runs.name_and_mode
    other_name = parting.other.runs.name_and_mode
    if parting.is_outlier:
        subject = f"The loss curve of {name} parts from most others"
        other_loss_owner = f" for {other_name}"
    else:
        subject = f"The loss curves of {name} and {other_name} part"
        other_loss_owner = ""
    text = (
        f"{subject} from epoch {parting.first_epoch} of seed {parting.curve.seed}: "
        f"{_losses_text(parting, parting.first_epoch)}{other_loss_owner}"
    )
    if parting.widest_epoch != parting.first_epoch:
        widest = _losses_text(parting, parting.widest_epoch)
        text += f", and {widest} at epoch {parting.widest_epoch}"
    return f"{text}."


def _losses_text(parting: Parting, epoch: int) -> str:
    loss = parting.curve.losses[epoch - 1]
    other_loss = parting.other.losses[epoch - 1]
    return f"{figure(loss)} against {figure(other_loss)}"


def _unproved(ranking: Ranking) -> str | None:
    """The sentence for a ranking in which some finished run did not pass the proof."""
    mismatched = dict.fromkeys(runs.name for runs in ranking.groups if runs.has_mismatch)
    if mismatched:
        names = ", ".join(mismatched)
        return f"Not all computed the same thing: {names} did not match the reference."
    inconclusive = dict.fromkeys(runs.name for runs in ranking.groups if runs.inconclusive)
    if inconclusive:
        return (
            "Whether all computed the same thing is not known: "
            f"the proof was inconclusive for {', '.join(inconclusive)}."
        )
    if any(record.is_unchecked for record in ranking.records):
        return "Whether all computed the same thing was not checked."
    return None


def _proved(ranking: Ranking, curves: CurveCheck) -> str:
    """The sentence for a ranking in which every finished run passed the proof."""
    finished = [runs for runs in ranking.groups if runs.finished]
    is_narrow = any(record.is_narrowly_verified for record in ranking.records)
    proof = "the narrower check" if is_narrow else "the proof"
    if len(finished) == 1:
        return f"{finished[0].name_and_mode} passed {proof}, with no other to compare it with."
    subject = "All" if len(finished) == len(ranking.groups) else "All that finished"
    if curves.partings:
        return f"{subject} passed {proof}, but they may not have computed the same thing."
    if curves.limitation:
        return (
            f"{subject} passed {proof}. "
            f"Their loss curves could not be compared: {curves.limitation}."
        )
    return f"{subject} computed the same thing: each passed {proof}, and their loss curves agree."
