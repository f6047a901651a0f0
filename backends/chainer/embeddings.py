"""The layers whose values are learned directly: embeddings, positions and constants."""

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Array, Layer

from .layout import Variable, channels_first


class Embedding(L.EmbedID):
    """An embedding whose padding token gives its row of the table, with no gradient."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(
            layer.settings["tokens"],
            layer.output[-1],
            initialW=0,
            ignore_label=layer.settings["padding_token"],
        )

    def forward(self, tokens: Array) -> Variable:
        """Look up each token."""
        vectors = super().forward(tokens)
        if self.ignore_label is None:
            return vectors
        # Chainer gives zeros for that token. Its row may hold more, if it is loaded or tied.
        is_padding = tokens == self.ignore_label
        return vectors + is_padding[..., None] * self.W.array[self.ignore_label]


class Positions(chainer.Link):
    """A learned vector for each position of a sequence."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        with self.init_scope():
            self.W = chainer.Parameter(0, layer.input)

    def forward(self, x: Variable) -> Variable:
        """Add the vectors to each row."""
        return x + self.W


class Constant(chainer.Link):
    """A learned tensor that does not depend on the row."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        with self.init_scope():
            self.value = chainer.Parameter(0, layer.output)

    def forward(self, x: Variable) -> Variable:
        """The tensor, once for each row of `x`."""
        return channels_first(F.broadcast_to(self.value, (len(x), *self.value.shape)))
