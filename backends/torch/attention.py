"""Self-attention."""

from harness.worker import Layer
from torch import Tensor, nn
from torch.nn import functional


class Attention(nn.Module):
    """Scaled dot-product attention, with one product for the queries, the keys and the values.

    nn.MultiheadAttention would not do: its heads must together be as wide as its input.
    """

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        settings = layer.settings
        channels = layer.input[-1]
        width = settings["heads"] * settings["head_size"]
        self.heads = settings["heads"]
        self.is_causal = settings["causal"]
        self.query_key_value = nn.Linear(channels, 3 * width, settings["bias"])
        self.output = nn.Linear(width, channels, settings["bias"])

    def forward(self, x: Tensor) -> Tensor:
        """Let each position attend to the others."""
        rows, length, _ = x.shape
        projections = self.query_key_value(x).chunk(3, dim=2)
        by_head = [part.view(rows, length, self.heads, -1).transpose(1, 2) for part in projections]
        mixed = functional.scaled_dot_product_attention(*by_head, is_causal=self.is_causal)
        return self.output(mixed.transpose(1, 2).reshape(rows, length, -1))
