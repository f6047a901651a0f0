"""`predict`: applies a saved model to raw rows, with any backend."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data.encoding import Encoding
from harness.errors import InputError, MeasurementError, Unavailable
from harness.launch.environments import ensure_python
from harness.launch.manifests import Plugin, built_in_backends, find_backend
from harness.launch.processes import usable_cores
from harness.launch.scratch import scratch_folder
from harness.launch.workers import Worker, WorkerFailure
from harness.models.rows import NewRows, Source, read_rows
from harness.models.saving import SavedModel, load_model
from harness.task.files import data_section
from harness.worker import Array, Layer, Optimizer, Setup, Unsupported, metrics
from harness.worker.jobs import Job

SAMPLE_ROWS = 2_000  # the most rows that stand in for training data when a backend is built


def predict(
    model: str | Path,
    *rows: Source,
    backend: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    offline: bool = False,
) -> pd.DataFrame:
    """Apply the model saved in the folder `model`, and return one answer for each row, in order.

    `rows` is one table, array or list of texts, or any number of images. Whatever was changed while
    reading them is listed in the result's `attrs["notes"]`. A model whose output is a sequence
    answers for each position, but one of plain text answers with the next character alone.
    """
    saved, layers, weights = load_model(Path(model))
    plugin = _choose_backend(saved, backend)
    loss = saved.task.train.loss
    new_rows = read_new_rows(saved, rows, set or {})
    x = saved.encoding.features(new_rows.rows)

    job = Job(_setup_without_training(layers, loss, x), weights, x, timed=False)
    outputs = _compute_outputs(plugin, job, offline)

    if new_rows.ends is not None:
        outputs = outputs[np.arange(len(outputs)), new_rows.ends]
    _refuse_non_finite(outputs)

    answers = _answers(outputs.reshape(-1, outputs.shape[-1]), loss, saved.encoding)
    row_of_answer, positions = np.divmod(np.arange(len(answers)), len(answers) // len(outputs))
    if outputs.ndim == 3:
        answers.insert(0, "position", positions)
        answers.insert(0, "row", row_of_answer)
    if new_rows.files:
        answers.insert(0, "file", [new_rows.files[row] for row in row_of_answer])
    if isinstance(rows[0], pd.DataFrame):
        answers.index = rows[0].index[row_of_answer] if outputs.ndim == 3 else rows[0].index
    answers.attrs["notes"] = new_rows.notes
    return answers


def read_new_rows(
    saved: SavedModel, rows: Sequence[Source], settings: Mapping[str, Any]
) -> NewRows:
    """Read the rows as they appear to be written or, failing that, as the training file was.

    New rows may be saved in any way, but a few rows of the training file may not show their way.
    """
    trained_with = saved.task.data
    meanings = trained_with.model_dump(include={"match_case", "missing", "shape"})
    form = trained_with.model_dump(include={"skip_rows", "encoding", "sheet"})
    form["separator"] = saved.encoding.style.separator or trained_with.separator
    form["header"] = not saved.encoding.style.placed_names
    as_lines = _is_txt(rows[0] if rows else None) and not _is_txt(trained_with.path)

    def read(**keys: Any) -> NewRows:
        data = data_section(settings, **meanings, **keys)
        return read_rows(rows, saved.encoding, data, as_lines=as_lines)

    # With no header, nothing would show that a comma in a text was taken for the separator.
    is_bare_text = saved.encoding.lone_text and not form["header"]
    try:
        return read(separator=form["separator"]) if is_bare_text else read()
    except InputError as error:
        try:
            return read(**form)
        except InputError:
            raise error from None


def _is_txt(source: Source | None) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".txt"


def _choose_backend(saved: SavedModel, given: str | Path | None) -> Plugin:
    if given is not None:
        return find_backend(str(given))
    # A saved model is only data. It may name a built-in backend, but never a path to run or a
    # version to install.
    name, _, _version = (saved.backend or "").partition("@")
    if name not in built_in_backends():
        raise InputError(
            "the model was trained by a backend of your own. Name it, or any other, with --backend."
        )
    return find_backend(name)


def _setup_without_training(layers: tuple[Layer, ...], loss: str, x: Array) -> Setup:
    """A backend can only be built for a training, so describe one of zero epochs."""
    sample = x[:SAMPLE_ROWS]
    targets: Array
    if loss == "cross_entropy":
        targets = np.zeros((len(sample), *layers[-1].output[:-1]), np.int32)
    else:
        targets = np.zeros((len(sample), *layers[-1].output), np.float32)
    return Setup(
        layers,
        loss,
        Optimizer("sgd", 1.0),
        sample,
        targets,
        batch_size=1,
        epochs=0,
        mode="stock",
        threads=len(usable_cores()),
    )


def _compute_outputs(plugin: Plugin, job: Job, offline: bool) -> Array:
    """Run the job in a worker process, and return the last layer's outputs."""
    try:
        python = ensure_python(plugin, offline=offline)
        worker = Worker(plugin, python, usable_cores(), "cpu", lambda: False)
        with scratch_folder() as folder:
            try:
                outcome, _ = worker.run(job, folder / "log")
                return outcome.test_outputs
            finally:
                worker.stop()
    except (Unavailable, Unsupported, WorkerFailure) as error:
        cause = str(error).rstrip(".")
        raise MeasurementError(
            f"{plugin.name} cannot apply this model: {cause}. Try another --backend."
        ) from None


def _refuse_non_finite(outputs: Array) -> None:
    is_finite = np.isfinite(outputs)
    if not is_finite.all():
        row = np.argwhere(~is_finite)[0][0] + 1
        raise InputError(
            f"row {row:,} is so far from the training data that the model's output is not finite."
        )


def _answers(outputs: Array, loss: str, encoding: Encoding) -> pd.DataFrame:
    """Turn the outputs into amounts in the target's units, or into classes and probabilities."""
    output_count = outputs.shape[1]
    targets = _target_names(encoding, output_count)
    if loss in metrics.REGRESSION_LOSSES:
        if output_count == 1:
            headings = ["prediction"]
        else:
            headings = [f"prediction_{name}" for name in targets]
        return pd.DataFrame(encoding.target_scaling.undo(outputs), columns=headings)

    probabilities = metrics.probabilities(loss, outputs)
    if not encoding.classes:  # several yes-or-no targets
        return pd.DataFrame(probabilities, columns=[f"probability_{name}" for name in targets])
    if output_count == 1:  # the single output is the probability of the second of two classes
        probabilities = np.hstack([1 - probabilities, probabilities])
    headings = [f"probability_{name}" for name in encoding.classes]
    answers = pd.DataFrame(probabilities, columns=headings)
    class_names = np.array(encoding.classes, object)
    predicted = metrics.labels(loss, outputs).ravel()
    answers.insert(0, "prediction", class_names[predicted])
    return answers


def _target_names(encoding: Encoding, output_count: int) -> list[str]:
    """A table's targets keep their column names. An array's targets have none, so get some."""
    if len(encoding.targets) == output_count:
        return encoding.targets
    if output_count > 1:
        return [f"y{index}" for index in range(output_count)]
    return ["y"]
