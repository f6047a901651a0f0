"""scikit-learn's MLP. It has one loop, which serves both modes."""

import numpy as np

from harness.worker import Array, Backend, Epochs, Setup, Unsupported, Weights
from sklearn.neural_network import MLPClassifier, MLPRegressor

ACTIVATIONS = {None: "identity", "relu": "relu", "tanh": "tanh", "sigmoid": "logistic"}


class ScikitLearn(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.dense = [layer for layer in setup.layers if layer.type == "dense"]
        self.activation = self._check_and_find_activation()

    def _check_and_find_activation(self) -> str:
        setup, hidden = self.setup, {layer.activation for layer in self.dense[:-1]} or {None}
        for layer in setup.layers:
            if layer.type != "dense" and (layer.type != "flatten" or layer.activation):
                raise Unsupported(f"scikit-learn's MLP has no {layer.type} layer")
        if len(hidden) > 1 or not hidden <= ACTIVATIONS.keys() or self.dense[-1].activation:
            raise Unsupported(
                "scikit-learn's MLP has one activation (relu, tanh or sigmoid), for all its hidden layers"
            )
        if setup.optimizer.weight_decay:
            raise Unsupported("scikit-learn's MLP has no decoupled weight decay")
        if setup.loss == "cross_entropy" and self.dense[-1].output == (2,):
            raise Unsupported(
                "scikit-learn's MLP gives two classes one output, not two: use binary_cross_entropy"
            )
        return ACTIVATIONS[hidden.pop()]

    def load(self, weights: Weights) -> None:
        self.kernels = [weights[f"{layer.name}.kernel"] for layer in self.dense]
        self.biases = [weights[f"{layer.name}.bias"] for layer in self.dense]

    def train(self, epochs: Epochs) -> None:
        setup, model, outputs = self.setup, self._estimator(), self.dense[-1].output[0]
        x, y = setup.x.reshape(len(setup.x), -1), setup.y[:, 0] if outputs == 1 else setup.y
        classes = {} if setup.loss == "mse" else {"classes": np.arange(max(2, outputs))}
        for order in epochs:
            # partial_fit, because fit stops early by itself and shuffles in its own way.
            model.batch_size = min(setup.batch_size, len(order))
            model.partial_fit(x[order], y[order], **classes)
            # It halves the squared error. Its cross-entropy is capped near 16, so that is no loss to report.
            epochs.end(2 * model.loss_ if setup.loss == "mse" else None)

    def _estimator(self) -> MLPClassifier | MLPRegressor:
        setup, optimizer, outputs = self.setup, self.setup.optimizer, self.dense[-1].output[0]
        # Its gradient is this many times the mean loss's. SGD's rate undoes that, and so does Adam's epsilon.
        excess = {"mse": outputs / 2, "binary_cross_entropy": outputs, "cross_entropy": 1}[
            setup.loss
        ]
        model = (MLPRegressor if setup.loss == "mse" else MLPClassifier)(
            hidden_layer_sizes=[layer.output[0] for layer in self.dense[:-1]],
            activation=self.activation,
            solver="sgd" if optimizer.type == "sgd" else "adam",
            alpha=0.0,
            shuffle=False,
            learning_rate_init=optimizer.learning_rate / (excess if optimizer.type == "sgd" else 1),
            momentum=optimizer.momentum,
            nesterovs_momentum=optimizer.nesterov,
            beta_1=optimizer.beta1,
            beta_2=optimizer.beta2,
            epsilon=optimizer.epsilon * excess,
        )
        # It has no public way to start from given weights. It then trains these very arrays, in place.
        given = zip(self.kernels, self.biases, strict=True)
        model._init_coef = lambda *shape: next(given)
        return model

    def outputs(self, x: Array) -> Array:
        model = MLPRegressor(activation=self.activation)
        model.coefs_, model.intercepts_ = self.kernels, self.biases
        model.n_layers_, model.out_activation_ = len(self.dense) + 1, "identity"
        return model.predict(x.reshape(len(x), -1)).reshape(len(x), -1)

    def weights(self) -> Weights:
        tensors = {"kernel": self.kernels, "bias": self.biases}
        return {
            f"{layer.name}.{part}": tensors[part][index]
            for index, layer in enumerate(self.dense)
            for part in tensors
        }
