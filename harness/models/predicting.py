"""`predict`: applies a saved model to raw rows, with any backend."""

from collections.abc import Mapping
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
from harness.models.rows import Source, read_rows
from harness.models.saving import SavedModel, load_model
from harness.task.files import data_section
from harness.worker import Array, Optimizer, Setup, Unsupported, metrics
from harness.worker.jobs import Job

SAMPLE_ROWS = 2_000


def predict(
    model: str | Path,
    *rows: Source,
    backend: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    offline: bool = False,
) -> pd.DataFrame:
    """A row for each row given, in order. What reading them changed is in the frame's `attrs["notes"]`."""
    saved, layers, weights = load_model(Path(model))
    plugin, loss = _choose_backend(saved, backend), saved.task.train.loss
    new = read_rows(
        rows, saved.encoding, data_section(set or {}, match_case=saved.task.data.match_case)
    )
    x = saved.encoding.features(new.rows)
    # A backend is built for a training, so it is given one, of no epochs.
    sample = x[:SAMPLE_ROWS]
    y = (
        np.zeros(len(sample), np.int32)
        if loss == "cross_entropy"
        else np.zeros((len(sample), *layers[-1].output), np.float32)
    )
    setup = Setup(
        layers,
        loss,
        Optimizer("sgd", 1.0),
        sample,
        y,
        1,
        epochs=0,
        mode="stock",
        threads=len(usable_cores()),
    )
    answers = _answers(
        _outputs(plugin, Job(setup, weights, x, timed=False), offline), loss, saved.encoding
    )
    if new.files:
        answers.insert(0, "file", new.files)
    if isinstance(rows[0], pd.DataFrame):
        answers.index = rows[0].index
    answers.attrs["notes"] = new.notes
    return answers


def _choose_backend(saved: SavedModel, given: str | Path | None) -> Plugin:
    if given is not None:
        return find_backend(str(given))
    # The file is data: it may name a built-in backend, but never a path to run or a version to install.
    if (name := (saved.backend or "").partition("@")[0]) not in built_in_backends():
        raise InputError(
            "the model was trained by a backend of your own. Name it, or any other, with --backend."
        )
    return find_backend(name)


def _outputs(plugin: Plugin, job: Job, offline: bool) -> Array:
    try:
        worker = Worker(
            plugin, ensure_python(plugin, offline=offline), usable_cores(), "cpu", lambda: False
        )
        with scratch_folder() as folder:
            try:
                return worker.run(job, folder / "log", lambda row: None).test_outputs
            finally:
                worker.stop()
    except (Unavailable, Unsupported, WorkerFailure) as error:
        raise MeasurementError(
            f"{plugin.name} cannot apply this model: {str(error).rstrip('.')}. Try another --backend."
        ) from None


def _answers(outputs: Array, loss: str, encoding: Encoding) -> pd.DataFrame:
    if not np.isfinite(outputs).all():
        row = np.argwhere(~np.isfinite(outputs))[0][0] + 1
        raise InputError(
            f"row {row:,} is so far from the training data that the model's output is not finite."
        )
    count = outputs.shape[1]
    names = encoding.targets or ([f"y{index}" for index in range(count)] if count > 1 else ["y"])
    if loss == "mse":
        headings = ["prediction"] if count == 1 else [f"prediction_{name}" for name in names]
        return pd.DataFrame(encoding.target_scaling.undo(outputs), columns=headings)
    chances = metrics.probabilities(loss, outputs)
    if not encoding.classes:  # several yes-or-no targets
        return pd.DataFrame(chances, columns=[f"probability_{name}" for name in names])
    answers = pd.DataFrame(
        np.hstack([1 - chances, chances]) if count == 1 else chances,
        columns=[f"probability_{name}" for name in encoding.classes],
    )
    answers.insert(
        0, "prediction", np.array(encoding.classes, object)[metrics.labels(loss, outputs).ravel()]
    )
    return answers
