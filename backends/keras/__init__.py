"""Keras, on the engine that KERAS_BACKEND names."""

import os
from typing import Any

import numpy as np

import keras
from harness.worker import Array, Backend, Epochs, Setup, Weights
from harness.worker.folding import count_folds
from harness.worker.tuning import keep_freed_memory

from .activations import ACTIVATIONS
from .fitting import FitLoop
from .losses import LOSSES
from .model import LAYERS, build_model
from .optimizers import OPTIMIZERS, build_optimizer

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    import tensorflow as tf

    from .graph_loop import GraphLoop, xla_pays


class Keras(Backend):
    """The backend for Keras. Only on TensorFlow does tuned mode have a loop of its own."""

    features = frozenset(
        {
            *LAYERS,
            *ACTIVATIONS,
            *LOSSES,
            *OPTIMIZERS,
            *("inputs", "sequences", "dense_on_last_axis", "shortcut", "tied_to", "frozen"),
            *("oblong", "padding", "dilation", "groups", "bias", "count_padding", "unbiased"),
            *("slope", "label_smoothing", "sequence_loss"),
            *("schedule", "clip_value", "clip_norm", "l2", "decay_matrices_only"),
            *("rate_in_velocity", "epsilon_after_correction", "epsilon_outside_root"),
        }
    )

    @classmethod
    def start_device(cls, setup: Setup) -> None:
        """Set TensorFlow up. The other engines' manifests keep them on the CPU."""
        if ON_TENSORFLOW:
            _start_tensorflow(setup)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        # The user's keras.json may have chosen other defaults.
        keras.config.set_dtype_policy("float32")
        keras.config.set_floatx("float32")
        keras.config.set_image_data_format("channels_last")
        keras.utils.set_random_seed(setup.seed)

        tuned = setup.mode == "tuned"
        in_graph = tuned and ON_TENSORFLOW
        # Folding needs a compiler to fuse its copies.
        compiled = xla_pays(setup) if in_graph else keras.backend.backend() == "jax"
        fold = tuned and compiled and setup.device == "cpu" and count_folds(setup.layers) > 0
        self.model, self.tensors = build_model(setup, fold=fold)
        classifies = setup.loss in ("cross_entropy", "binary_cross_entropy")
        metrics = ["accuracy"] if classifies and not tuned else []
        optimizer = build_optimizer(setup, self.model, self.tensors)
        self.model.compile(optimizer, LOSSES[setup.loss](setup), metrics=metrics)
        self.loop = GraphLoop(setup, self.model) if in_graph else FitLoop(setup, self.model)
        if tuned:
            self.techniques = keep_freed_memory() + self.loop.techniques
        if fold:
            self.techniques.append("folded-pooling")

    def load(self, weights: Weights) -> None:
        self.tensors.load(weights)

    def train(self, epochs: Epochs) -> None:
        optimizer = self.model.optimizer
        if optimizer.built:
            # Reset its state in place, since the traced functions refer to these very variables.
            for variable in optimizer.variables:
                if variable.name != "learning_rate":
                    variable.assign(np.zeros(variable.shape, variable.dtype))
        else:
            optimizer.build(self.model.trainable_variables)
        self.loop.train(epochs)

    def outputs(self, x: Array) -> Array:
        return self.model.predict_on_batch(x)

    def weights(self) -> Weights:
        return self.tensors.read()

    def wait(self) -> None:
        """Wait for the engine. On a CPU, TensorFlow's functions have finished when they return."""
        if self.setup.device == "cuda":
            tf.test.experimental.sync_devices()
        elif not ON_TENSORFLOW:
            self.weights()

    def device_facts(self) -> dict[str, Any]:
        """The GPU's name and peak memory, or nothing on a CPU."""
        if self.setup.device == "cpu":
            return {}
        gpu = tf.config.list_physical_devices("GPU")[0]
        details = tf.config.experimental.get_device_details(gpu)
        peak = tf.config.experimental.get_memory_info("GPU:0")["peak"]
        return {"device_name": details["device_name"], "device_memory_mb": peak / 2**20}


def _start_tensorflow(setup: Setup) -> None:
    # TensorFlow counts the cores that the process is pinned to. On a system that cannot pin a
    # process, it has to be told the number.
    if not hasattr(os, "sched_setaffinity"):
        tf.config.threading.set_intra_op_parallelism_threads(setup.threads)
        tf.config.threading.set_inter_op_parallelism_threads(setup.threads)
    if setup.device == "cpu":
        tf.config.set_visible_devices([], "GPU")  # with tensorflow-metal, it would use a Mac's
        return
    if not tf.config.list_physical_devices("GPU"):
        raise RuntimeError("this build of TensorFlow sees no GPU: install tensorflow[and-cuda]")
    tf.config.experimental.enable_tensor_float_32_execution(False)
    with tf.device("GPU:0"):
        tf.identity(0.0).numpy()
