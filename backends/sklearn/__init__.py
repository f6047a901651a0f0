"""scikit-learn's MLP. It has one loop, which serves both modes."""

import numpy as np

from harness.worker import Array, Backend, Epochs, Setup, Unsupported, Weights
from sklearn.neural_network import MLPClassifier, MLPRegressor

ACTIVATIONS = {None: "identity", "relu": "relu", "tanh": "tanh", "sigmoid": "logistic"}
SOLVERS = {"sgd": "sgd", "adam": "adam", "adamw": "adam"}  # adamw only with no decay
ESTIMATORS = {
    "cross_entropy": MLPClassifier,
    "binary_cross_entropy": MLPClassifier,
    "mse": MLPRegressor,
}


class ScikitLearn(Backend):
    """The backend for MLPClassifier and MLPRegressor."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.dense = [layer for layer in setup.layers if layer.type == "dense"]
        self.activation = self._check_and_find_activation()

    def _check_and_find_activation(self) -> str:
        """Refuse what the MLP cannot compute, and return its name for the hidden activation."""
        setup = self.setup
        for layer in setup.layers:
            is_plain_flatten = layer.type == "flatten" and not layer.activation
            if layer.type != "dense" and not is_plain_flatten:
                raise Unsupported(f"scikit-learn's MLP has no {layer.type} layer")
        *hidden_layers, output_layer = self.dense
        activation = hidden_layers[0].activation if hidden_layers else None
        is_shared = all(layer.activation == activation for layer in hidden_layers)
        if not is_shared or activation not in ACTIVATIONS or output_layer.activation:
            raise Unsupported(
                "scikit-learn's MLP has one activation (relu, tanh or sigmoid), "
                "for all its hidden layers"
            )
        if setup.optimizer.weight_decay:
            raise Unsupported("scikit-learn's MLP has no decoupled weight decay")
        if setup.loss == "cross_entropy" and output_layer.output == (2,):
            raise Unsupported(
                "scikit-learn's MLP gives two classes one output, not two: use binary_cross_entropy"
            )
        return ACTIVATIONS[activation]

    def load(self, weights: Weights) -> None:
        self.kernels = [weights[layer.key("kernel")] for layer in self.dense]
        self.biases = [weights[layer.key("bias")] for layer in self.dense]
        # A regressor gives the last layer's raw values, where a classifier would apply a softmax.
        # It shares the arrays that training updates in place.
        self.predictor = MLPRegressor(activation=self.activation)
        self.predictor.coefs_ = self.kernels
        self.predictor.intercepts_ = self.biases
        self.predictor.n_layers_ = len(self.dense) + 1
        self.predictor.out_activation_ = "identity"

    def train(self, epochs: Epochs) -> None:
        setup = self.setup
        model = self._estimator()
        outputs = self.dense[-1].output[0]
        x = setup.x.reshape(len(setup.x), -1)
        y = setup.y[:, 0] if outputs == 1 else setup.y
        options = {} if setup.loss == "mse" else {"classes": np.arange(max(2, outputs))}
        for order in epochs:
            # partial_fit, because fit stops early by itself and shuffles in its own way.
            model.batch_size = min(setup.batch_size, len(order))
            model.partial_fit(x[order], y[order], **options)
            if setup.loss == "mse":
                epochs.end(2 * model.loss_)  # scikit-learn halves the squared error
            else:
                # scikit-learn caps a row's cross-entropy near 16, so its loss is not the task's.
                epochs.end()

    def _estimator(self) -> MLPClassifier | MLPRegressor:
        """A fresh estimator that starts from the loaded weights."""
        setup = self.setup
        optimizer = setup.optimizer
        outputs = self.dense[-1].output[0]
        # scikit-learn's gradient is this many times that of the task's mean loss. For SGD, dividing
        # the learning rate by it undoes that. For Adam, multiplying epsilon by it does.
        scales = {"mse": outputs / 2, "binary_cross_entropy": outputs, "cross_entropy": 1}
        gradient_scale = scales[setup.loss]
        solver = SOLVERS[optimizer.type]
        learning_rate = optimizer.learning_rate
        if solver == "sgd":
            learning_rate /= gradient_scale
        model = ESTIMATORS[setup.loss](
            hidden_layer_sizes=[layer.output[0] for layer in self.dense[:-1]],
            activation=self.activation,
            solver=solver,
            alpha=0.0,
            shuffle=False,
            learning_rate_init=learning_rate,
            momentum=optimizer.momentum,
            nesterovs_momentum=optimizer.nesterov,
            beta_1=optimizer.beta1,
            beta_2=optimizer.beta2,
            epsilon=optimizer.epsilon * gradient_scale,
        )
        # There is no public way to start from given weights, so replace the method that draws each
        # layer's. The estimator then trains these very arrays, in place.
        loaded = zip(self.kernels, self.biases, strict=True)
        model._init_coef = lambda *shape: next(loaded)
        return model

    def outputs(self, x: Array) -> Array:
        flat_rows = x.reshape(len(x), -1)
        return self.predictor.predict(flat_rows).reshape(len(x), -1)

    def weights(self) -> Weights:
        weights = {}
        for layer, kernel, bias in zip(self.dense, self.kernels, self.biases, strict=True):
            weights[layer.key("kernel")] = kernel
            weights[layer.key("bias")] = bias
        return weights
