"""Chooses the model and how to train it: by a trial for flat rows, and by rule for the rest."""

import math
from dataclasses import dataclass
from typing import Any

from harness.authoring.choices import Choice, Objective
from harness.authoring.trial import Candidate, Outcome, Trial, dense_layers
from harness.data.encoding import Encoding
from harness.data.examples import Examples
from harness.data.preparation import prepare
from harness.errors import InputError
from harness.task.schema import Data, Task
from harness.worker import Array

MIN_TRIAL_ROWS = 10
MAX_DENSE_STEPS = 30_000
GUESSING_STEPS = 1_000
TEXT_STEPS = 400


@dataclass(frozen=True)
class Network:
    """A model and its training, with a warning if the trial found nothing to learn."""

    layers: Choice
    optimizer: dict[str, Any]
    batch_size: int
    epochs: Choice
    notes: tuple[str, ...] = ()


def choose_network(examples: Examples, data: Data, objective: Objective) -> Network:
    """Choose for these examples, which `data` says how to split and encode."""
    rows = _training_rows(examples, data)
    if data.context is not None and data.vocabulary is not None:
        return _text_network(data.vocabulary, rows, objective.outputs)
    row_shape = examples.x.shape[1:]
    if len(row_shape) == 3:
        return _image_network(row_shape, rows, objective.outputs)
    if rows < MIN_TRIAL_ROWS:
        layers = dense_layers([16], "sigmoid", objective.outputs)
        return Network(Choice(layers, "too few rows for a trial"), _adam(0.01), 32, Choice(100))
    trial, _encoding = _prepare_trial(examples, data, objective, rows)
    return _dense_network(trial, rows)


def do_words_help(examples: Examples, data: Data, objective: Objective) -> bool:
    """Tell whether the last column, which is text, clearly lowers the loss in a trial."""
    rows = _training_rows(examples, data)
    if rows < MIN_TRIAL_ROWS:
        return False
    with_words, encoding = _prepare_trial(examples, data, objective, rows)
    without = with_words.with_first_features(encoding.shape[0] - encoding.columns[-1].width)
    candidates = _candidates(rows)
    return _is_clearly_lower(
        _best(with_words, candidates).losses, _best(without, candidates).losses
    )


def _training_rows(examples: Examples, data: Data) -> int:
    test_rows = examples.test_rows or round(data.test_fraction * len(examples.y))
    return max(1, len(examples.y) - test_rows)


def _prepare_trial(
    examples: Examples, data: Data, objective: Objective, rows: int
) -> tuple[Trial, Encoding]:
    """A trial on the rows that the task trains on with the default seed, encoded as it will."""
    if rows < 1_000:
        batch_size = 32
    elif rows < 4_000:
        batch_size = 64
    elif rows < 20_000:
        batch_size = 128
    else:
        batch_size = 256
    loss = objective.loss.value
    # The split and the encoding do not depend on the model, so any that fits the target will do.
    draft = {
        "name": "trial",
        "data": data,
        "model": {"layers": [{"type": "dense", "units": objective.outputs}]},
        "train": {
            "loss": loss,
            "optimizer": {"type": "adam"},
            "batch_size": batch_size,
            "epochs": 1,
        },
    }
    prepared = prepare(Task.model_validate(draft), examples, seed=0, quick=True)
    trial = Trial(prepared.x_train, prepared.y_train, loss, objective.outputs, batch_size)
    return trial, prepared.encoding


def _candidates(rows: int) -> list[Candidate]:
    width = 32 if rows < 4_000 else 64
    return [
        Candidate((), "relu", 0.01),  # a linear model
        Candidate((width,), "sigmoid", 0.01),
        Candidate((16, 16), "sigmoid", 0.003),
        Candidate((width, width), "tanh", 0.003),
        Candidate((width, width), "relu", 0.003),
    ]


def _best(trial: Trial, candidates: list[Candidate]) -> Outcome:
    outcomes = [trial.run(candidate) for candidate in candidates]
    return min(outcomes, key=lambda outcome: outcome.losses.mean())


def _dense_network(trial: Trial, rows: int) -> Network:
    """Take the best candidate or, if it does not clearly beat guessing, a model that guesses."""
    candidates = _candidates(rows)
    chosen = _best(trial, candidates)
    guessing = trial.guessing_losses()
    steps_per_epoch = math.ceil(rows / trial.batch_size)
    scores = f"a loss of {chosen.losses.mean():.3g}, and guessing {guessing.mean():.3g}"
    if not _is_clearly_lower(chosen.losses, guessing):
        warning = (
            f"WARNING: none of {len(candidates)} models clearly beat guessing in a short trial: "
            f"the best had {scores}. The features may say little about the target"
        )
        return _guessing_network(trial, steps_per_epoch, warning)
    reason = f"the best of {len(candidates)} in a trial on the training rows: it had {scores}"

    # A task with more rows than the trial had takes more steps, and so can afford finer ones.
    learning_rate = chosen.candidate.learning_rate
    if rows > 5 * trial.rows:
        learning_rate = round(learning_rate / 3, 3)
    return Network(
        layers=Choice(chosen.candidate.layers(trial.outputs), reason),
        optimizer=_adam(learning_rate),
        batch_size=trial.batch_size,
        epochs=_dense_epochs(chosen, steps_per_epoch),
    )


def _guessing_network(trial: Trial, steps_per_epoch: int, warning: str) -> Network:
    """A model that learns the mean, or the classes' shares, and hardly anything else.

    Three layers of sigmoids pass on little of their input, and little gradient. Adam would make
    up for that, and go on to fit the noise, but plain gradient descent does not.
    """
    layers = dense_layers([16, 16, 16], "sigmoid", trial.outputs)
    learning_rate = 0.005 if trial.loss == "mse" else 0.1  # the squared error is the steeper loss
    if trial.loss != "cross_entropy":  # the others are means over the outputs, and so flatter
        learning_rate = round(learning_rate * min(trial.outputs, 10), 3)
    return Network(
        layers=Choice(layers, "so slow to learn that it fits no noise, and does little but guess"),
        optimizer={"type": "sgd", "learning_rate": learning_rate},
        batch_size=trial.batch_size,
        epochs=Choice(min(200, math.ceil(GUESSING_STEPS / steps_per_epoch))),
        notes=(warning,),
    )


def _adam(learning_rate: float) -> dict[str, Any]:
    return {"type": "adam", "learning_rate": learning_rate}


def _is_clearly_lower(losses: Array, others: Array) -> bool:
    """Tell whether the rows' mean gain is over two standard errors, or a fifth of the loss.

    The second is for a long-tailed target, where a few rows make the standard error huge.
    """
    gains = others - losses
    standard_error = gains.std(ddof=1) / math.sqrt(len(gains))
    return bool(gains.mean() > min(2 * standard_error, others.mean() / 5))


def _dense_epochs(outcome: Outcome, steps_per_epoch: int) -> Choice:
    """Training has no early stopping, so it must end where the trial would have stopped it."""
    if outcome.was_improving:
        epochs = 2 * outcome.epochs
        reason = "twice as many as the trial had, at whose end it was still improving"
    else:
        epochs = outcome.epochs
        reason = "where the trial's loss was lowest"
    most_epochs = max(2, MAX_DENSE_STEPS // steps_per_epoch)
    if epochs > most_epochs:
        epochs = most_epochs
        reason = "cut short to save time; more may do better"
    return Choice(epochs, reason)


def _text_network(tokens: int, rows: int, outputs: int) -> Network:
    """The mean of the words' embeddings. It gets no trial, because scikit-learn cannot train it."""
    layers = [
        {"type": "embedding", "tokens": tokens, "units": 32},
        {"type": "global_avg_pool"},
        {"type": "dense", "units": outputs},
    ]
    batch_size = 32 if rows < 20_000 else 128
    steps_per_epoch = math.ceil(rows / batch_size)
    epochs = _clamp(round(TEXT_STEPS / steps_per_epoch), 2, 30)
    return Network(
        layers=Choice(layers, "the mean of a vector for each word, whatever their order"),
        optimizer=_adam(0.01),
        batch_size=batch_size,
        epochs=Choice(epochs, f"{epochs * steps_per_epoch:,} steps in all, by rule and untried"),
    )


def _image_network(shape: tuple[int, ...], rows: int, outputs: int) -> Network:
    """A small convolutional network. It gets no trial, because scikit-learn cannot train it."""
    layers = [
        *_convolutions(shape),
        {"type": "flatten"},
        {"type": "dense", "units": 64, "activation": "relu"},
        {"type": "dense", "units": outputs},
    ]
    if rows < 20_000:
        batch_size = 32
    elif rows < 200_000:
        batch_size = 128
    else:
        batch_size = 512
    steps_per_epoch = math.ceil(rows / batch_size)
    # Aim at 30 epochs, within limits on the steps in all and then on the epochs.
    steps = _clamp(30 * steps_per_epoch, 600, 6_000)
    epochs = _clamp(round(steps / steps_per_epoch), 5, 200)
    return Network(
        layers=Choice(layers, "a small CNN, which halves the image at each stage"),
        optimizer=_adam(0.001),
        batch_size=batch_size,
        epochs=Choice(epochs, f"{epochs * steps_per_epoch:,} steps in all, by rule and untried"),
    )


def _convolutions(shape: tuple[int, ...]) -> list[dict[str, Any]]:
    """Up to three stages of convolution and pooling, until the image is under 8 pixels a side."""
    height, width, channels = shape
    if height in (1, 3) and channels > 4:
        raise InputError(
            "the images seem to have their channels first. "
            "Save them as NHWC: x.transpose(0, 2, 3, 1)."
        )
    layers: list[dict[str, Any]] = []
    side = min(height, width)
    for filters in (16, 32, 64):
        layers.append(
            {
                "type": "conv2d",
                "filters": filters,
                "kernel": 3,
                "padding": "same",
                "activation": "relu",
            }
        )
        if side >= 4:
            layers.append({"type": "max_pool", "size": 2})
        side //= 2
        if side < 8:
            break
    return layers


def _clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)
