"""Multi-head self-attention, which Chainer lacks."""

import math

import numpy as np

import chainer
import chainer.functions as F
import chainer.links as L
from harness.worker import Layer

from .layout import Variable
from .tensors import Place

PROJECTIONS = ("query", "key", "value")


class Attention(chainer.Chain):
    """Attention whose queries, keys and values come from one product."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        length, channels = layer.input
        self.heads = layer.settings["heads"]
        self.head_size = layer.settings["head_size"]
        self.mask = None
        if layer.settings["causal"]:
            self.mask = np.triu(np.full((length, length), -np.inf, np.float32), 1)
        inner = self.heads * self.head_size
        nobias = not layer.settings["bias"]
        with self.init_scope():
            self.projections = L.Linear(channels, len(PROJECTIONS) * inner, nobias, initialW=0)
            self.output = L.Linear(inner, channels, nobias, initialW=0)

    def forward(self, x: Variable) -> Variable:
        """Mix each position with those that it may see."""
        rows, length, _ = x.shape
        projected = self.projections(x, n_batch_axes=2)
        projected = F.reshape(projected, (rows, length, -1, self.heads, self.head_size))
        # Each is (rows, heads, length, head_size).
        query, key, value = F.separate(F.transpose(projected, (2, 0, 3, 1, 4)))

        scores = F.matmul(query * (1 / math.sqrt(self.head_size)), key, transb=True)
        if self.mask is not None:
            scores = scores + self.mask
        mixed = F.matmul(F.softmax(scores, axis=-1), value)
        return self.output(F.transpose(mixed, (0, 2, 1, 3)), n_batch_axes=2)

    def place(self, part: str) -> Place:
        """Where a tensor such as "query_kernel" is kept."""
        name, kind = part.split("_")
        linear = self.output if name == "output" else self.projections
        holder = linear.W if kind == "kernel" else linear.b
        if name == "output":
            return Place(holder)
        inner = self.heads * self.head_size
        start = PROJECTIONS.index(name) * inner
        return Place(holder, (slice(start, start + inner),))
