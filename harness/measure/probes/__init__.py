"""Small tasks on random numbers, each made to expose a way in which frameworks disagree."""

from harness.measure.probes.building import Probe
from harness.measure.probes.layers import layer_probes, sequence_probes, window_probes
from harness.measure.probes.training import optimizer_probes, training_probes


def probes() -> list[Probe]:
    """Each probe's task, with its data."""
    return [
        *training_probes(),
        *layer_probes(),
        *optimizer_probes(),
        *window_probes(),
        *sequence_probes(),
    ]
