"""A whole backend: dense layers in plain NumPy, trained by SGD."""

import numpy as np

from harness.worker import Array, Backend, Epochs, Setup, Unsupported, Weights


class NumpyMlp(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if any(
            layer.type != "dense" or layer.activation not in (None, "relu")
            for layer in setup.layers
        ):
            raise Unsupported("it has only dense layers and relu")
        if (
            setup.optimizer.type != "sgd"
            or setup.optimizer.momentum
            or setup.loss != "cross_entropy"
        ):
            raise Unsupported("it has only plain SGD and cross_entropy")

    def load(self, weights: Weights) -> None:
        self.tensors = weights

    def train(self, epochs: Epochs) -> None:
        for _ in epochs:
            losses = [
                self.step(self.setup.x[rows], self.setup.y[rows]) for rows in epochs.batches()
            ]
            epochs.end(losses)

    def outputs(self, x: Array) -> Array:
        return self.forward(x)[-1]

    def weights(self) -> Weights:
        return self.tensors

    def forward(self, x: Array) -> list[Array]:
        values = [x]
        for layer in self.setup.layers:
            z = (
                values[-1] @ self.tensors[f"{layer.name}.kernel"]
                + self.tensors[f"{layer.name}.bias"]
            )
            values.append(np.maximum(z, 0) if layer.activation else z)
        return values

    def step(self, x: Array, y: Array) -> float:
        values, rate, labelled = (
            self.forward(x),
            self.setup.optimizer.learning_rate,
            (np.arange(len(y)), y),
        )
        shifted = values[-1] - values[-1].max(1, keepdims=True)
        log_chances = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
        gradient = np.exp(log_chances)
        gradient[labelled] -= 1
        gradient /= len(y)
        for index, layer in reversed(list(enumerate(self.setup.layers))):
            kernel, bias = (self.tensors[f"{layer.name}.{part}"] for part in ("kernel", "bias"))
            if layer.activation:
                gradient = gradient * (values[index + 1] > 0)
            earlier = gradient @ kernel.T
            kernel -= rate * (values[index].T @ gradient)
            bias -= rate * gradient.sum(0)
            gradient = earlier
        return float(-log_chances[labelled].mean())
