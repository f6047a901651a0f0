"""A whole backend: dense layers in plain NumPy, trained by SGD."""

import numpy as np

from harness.worker import Array, Backend, Epochs, Setup, Unsupported, Weights


class NumpyMlp(Backend):
    """A multilayer perceptron, with its backward pass written out."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        for layer in setup.layers:
            if layer.type != "dense" or layer.activation not in (None, "relu"):
                raise Unsupported("it has only dense layers and relu")
        is_plain_sgd = setup.optimizer.type == "sgd" and not setup.optimizer.momentum
        if not is_plain_sgd or setup.loss != "cross_entropy":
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
        """The input, followed by each layer's output."""
        values = [x]
        for layer in self.setup.layers:
            kernel = self.tensors[f"{layer.name}.kernel"]
            bias = self.tensors[f"{layer.name}.bias"]
            z = values[-1] @ kernel + bias
            values.append(np.maximum(z, 0) if layer.activation else z)
        return values

    def step(self, x: Array, y: Array) -> float:
        """Update the weights from one batch, and return the batch's mean loss."""
        values = self.forward(x)
        shifted = values[-1] - values[-1].max(axis=1, keepdims=True)
        log_probabilities = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        rows = np.arange(len(y))
        loss = -log_probabilities[rows, y].mean()

        # The loss's gradient by the logits is the softmax minus the one-hot labels.
        gradient = np.exp(log_probabilities)
        gradient[rows, y] -= 1
        gradient /= len(y)

        learning_rate = self.setup.optimizer.learning_rate
        for index, layer in reversed(list(enumerate(self.setup.layers))):
            kernel = self.tensors[f"{layer.name}.kernel"]
            bias = self.tensors[f"{layer.name}.bias"]
            if layer.activation:
                gradient = gradient * (values[index + 1] > 0)
            input_gradient = gradient @ kernel.T
            kernel -= learning_rate * (values[index].T @ gradient)
            bias -= learning_rate * gradient.sum(axis=0)
            gradient = input_gradient
        return float(loss)
