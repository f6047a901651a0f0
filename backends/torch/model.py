"""The model as torch modules."""

from collections.abc import Callable, Sequence

from harness.worker import Layer, run_graph
from harness.worker.weightless import WEIGHTLESS
from torch import Tensor, nn

from .attention import Attention
from .constants import Constant, Positions
from .layout import with_channels_in_place
from .norms import BatchNorm, GroupNorm
from .recurrent import gru, lstm
from .weightless import Flatten, Weightless
from .weights import freeze_untrained, tie_weights
from .windows import GlobalAveragePool, average_pool, convolution, max_pool, separate_padding


def build_model(layers: Sequence[Layer]) -> nn.Module:
    """The whole model, in which only the tensors that the task trains require a gradient."""
    model = _connect(layers)
    tie_weights(model)
    freeze_untrained(model)
    return model


def _connect(layers: Sequence[Layer]) -> nn.Module:
    """The layers and their activations: a Sequential, unless a layer names its inputs."""
    if any(layer.inputs for layer in layers):
        return Graph(layers)
    modules = []
    for layer in layers:
        modules += _modules_of(layer)
    return nn.Sequential(*modules)


def _modules_of(layer: Layer) -> list[nn.Module]:
    """The layer's module, with any that prepare its input, and then its activation's."""
    module = LAYERS[layer.type](layer)
    module.layer = layer  # weights.py finds the module's tensors by this
    modules = with_channels_in_place(layer, [*separate_padding(layer), module])
    if layer.activation is None:
        return modules
    return [*modules, ACTIVATIONS[layer.activation](layer)]


class Graph(nn.Module):
    """Layers of which some name their inputs."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.layers = layers
        self.by_name = {layer.name: _modules_of(layer) for layer in layers}
        # Torch looks for parameters only in its own containers.
        self.registered = nn.ModuleList()
        for modules in self.by_name.values():
            self.registered.extend(modules)

    def forward(self, x: Tensor) -> Tensor:
        """Apply each layer to its inputs."""
        return run_graph(self.layers, x, self._apply_layer)

    def _apply_layer(self, layer: Layer, *inputs: Tensor) -> Tensor:
        first, *others = self.by_name[layer.name]
        x = first(*inputs)
        for module in others:
            x = module(x)
        return x


class Residual(nn.Module):
    """A skip connection around the block's layers."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.inner = _connect(layer.layers)
        self.shortcut = _connect(layer.shortcut) if layer.shortcut else None

    def forward(self, x: Tensor) -> Tensor:
        """Add the layers' output to their input, or to the shortcut's output."""
        skipped = x if self.shortcut is None else self.shortcut(x)
        return skipped + self.inner(x)


def _dense(layer: Layer) -> nn.Module:
    return nn.Linear(layer.input[-1], layer.output[-1], layer.settings["bias"])


def _embedding(layer: Layer) -> nn.Module:
    return nn.Embedding(layer.settings["tokens"], layer.output[-1], layer.settings["padding_token"])


def _softmax_over_channels(layer: Layer) -> nn.Module:
    is_image = len(layer.output) == 3
    return nn.Softmax(1 if is_image else -1)


LAYERS: dict[str, Callable[[Layer], nn.Module]] = {
    "dense": _dense,
    "embedding": _embedding,
    "positions": Positions,
    "constant": Constant,
    "attention": Attention,
    "lstm": lstm,
    "gru": gru,
    "conv1d": convolution,
    "conv2d": convolution,
    "avg_pool1d": average_pool,
    "avg_pool": average_pool,
    "max_pool1d": max_pool,
    "max_pool": max_pool,
    "global_avg_pool": lambda layer: GlobalAveragePool(),
    "batch_norm": BatchNorm,
    "group_norm": GroupNorm,
    "layer_norm": lambda layer: nn.LayerNorm(layer.input[-1], layer.epsilon),
    "rms_norm": lambda layer: nn.RMSNorm(layer.input[-1], layer.epsilon),
    "dropout": lambda layer: nn.Dropout(layer.rate),
    "residual": Residual,
    "repeat": lambda layer: _connect(layer.layers),
    "flatten": lambda layer: Flatten(),
    **dict.fromkeys(WEIGHTLESS, Weightless),
}

ACTIVATIONS: dict[str, Callable[[Layer], nn.Module]] = {
    "relu": lambda layer: nn.ReLU(),
    "leaky_relu": lambda layer: nn.LeakyReLU(layer.slope),
    "tanh": lambda layer: nn.Tanh(),
    "sigmoid": lambda layer: nn.Sigmoid(),
    "gelu": lambda layer: nn.GELU(),
    "gelu_tanh": lambda layer: nn.GELU(approximate="tanh"),
    "silu": lambda layer: nn.SiLU(),
    "relu6": lambda layer: nn.ReLU6(),
    "hard_sigmoid": lambda layer: nn.Hardsigmoid(),
    "hard_swish": lambda layer: nn.Hardswish(),
    "elu": lambda layer: nn.ELU(),
    "softmax": _softmax_over_channels,
}
