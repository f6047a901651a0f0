"""The dense layers that are more than Chainer's Linear."""

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Layer

from .layout import Variable, on_channels


class ChannelsLinear(L.Linear):
    """A dense layer on the channels alone. Chainer's own would flatten each row."""

    def forward(self, x: Variable) -> Variable:
        """Apply the layer at each pixel or position."""
        return on_channels(super().forward, x)


class TiedLinear(chainer.Link):
    """A dense layer whose kernel belongs to another link."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.tied = layer.tied
        self.shared: Variable = None  # the other link's matrix, once the whole model is built
        with self.init_scope():
            self.b = chainer.Parameter(0, layer.output[-1]) if layer.settings["bias"] else None

    def forward(self, x: Variable) -> Variable:
        """Apply the layer at each pixel or position."""
        # Chainer keeps a kernel as (out, in), so an embedding's table needs no transposing.
        return on_channels(lambda rows: F.linear(rows, self.shared, self.b), x)
