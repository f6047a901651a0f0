"""`new`: writes a working task for a user's data."""

import io
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from harness.authoring.choices import (
    Choice,
    choose_budget,
    choose_goal,
    choose_layers,
    useless_columns,
)
from harness.authoring.writing import Sections, task_text
from harness.data.arrays import examples_from_arrays
from harness.data.examples import Examples
from harness.data.images import class_images, image_shapes
from harness.data.loading import examples_from_tables, load_examples
from harness.data.preparation import prepare
from harness.errors import InputError, suggest
from harness.records.store import write_whole
from harness.task.files import data_section, parse_task
from harness.task.schema import PATH_KEYS, ColumnName, Data
from harness.worker import Array

KINDS = ("classification", "regression")
MAX_IMAGE_SIDE = 64
Source: TypeAlias = str | Path | pd.DataFrame | tuple[Array, Array] | Mapping[str, Array]


def new(
    data: Source,
    target: ColumnName | Sequence[ColumnName] | None = None,
    out: str | Path | None = None,
    *,
    test: str | Path | None = None,
    kind: str | None = None,
    set: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Path:
    """Give the task file's path. A DataFrame, (x, y) or a dict of arrays is saved beside it."""
    if kind not in (None, *KINDS):
        raise InputError(f"--kind is {kind!r}. {suggest(kind, KINDS)}")
    if (
        isinstance(data, tuple) and len(data) == 2 and isinstance(data[0], pd.DataFrame)
    ):  # so that names are kept
        labels = pd.DataFrame(data[1]).rename(
            columns=lambda name: name if isinstance(name, str) else f"target{name}"
        )
        data, target = (
            pd.concat([data[0], labels.set_axis(data[0].index)], axis=1),
            list(labels.columns),
        )
    source = Path(data) if isinstance(data, str | Path) else None
    file = Path(out or f"{source.resolve().stem if source else 'task'}.toml")
    stored = (
        None
        if source
        else file.with_suffix(".parquet" if isinstance(data, pd.DataFrame) else ".npz")
    )
    _check_room([file, *filter(None, [stored])], [source, test], force)
    for path in filter(None, [source, test]):
        if not Path(path).exists():
            raise InputError(f"there is no file {path}.")

    targets = list(target) if isinstance(target, list | tuple) else target
    choices = (
        _folder_choices(source)
        if source and source.is_dir()
        else {"path": Choice(str(source or stored))}
    )
    choices |= {
        key: Choice(value)
        for key, value in {"test_path": test and str(test), "target": targets}.items()
        if value is not None
    }
    section = data_section(set or {}, **{key: choice.value for key, choice in choices.items()})
    examples, content = (
        (load_examples(section, Path(), offline=True), None)
        if source
        else _from_memory(data, section)
    )
    given = {
        key.removeprefix("data."): Choice(value, "as given") for key, value in (set or {}).items()
    }
    examples, sections = _decide(examples, section, kind, choices | given)
    for key in {*PATH_KEYS} & sections["data"].keys():
        path = os.path.relpath(Path(sections["data"][key].value).resolve(), file.resolve().parent)
        sections["data"][key] = Choice(Path(path).as_posix(), "relative to this file")

    text = task_text(file.stem, sections, examples.notes)
    task = parse_task(tomllib.loads(text), file.name)
    prepare(task, examples, seed=0, quick=True)  # a task that cannot run is never written
    file.parent.mkdir(parents=True, exist_ok=True)
    if stored and content:
        write_whole(stored, content)
    write_whole(file, text)
    return file


def _check_room(files: list[Path], inputs: list[str | Path | None], force: bool) -> None:
    for file in files:
        if any(own and Path(own).resolve() == file.resolve() for own in inputs):
            raise InputError(f"--out {file} is the data itself. Choose another name.")
        if file.exists() and not force:
            raise InputError(
                f"{file} exists. Choose another --out, or add --force to overwrite it."
            )


def _from_memory(data: Source, section: Data) -> tuple[Examples, bytes]:
    if section.test_path:
        raise InputError(
            "a test file goes with a data file. For arrays, give x_train, y_train, x_test and y_test."
        )
    if isinstance(data, pd.DataFrame):
        texts = {name: "string" for name, dtype in data.dtypes.items() if dtype.kind not in "iuf"}
        return examples_from_tables([data], section), data.astype(texts).rename(
            columns=str
        ).to_parquet(index=False)
    if not isinstance(data, Mapping) and not (isinstance(data, tuple) and len(data) == 2):
        raise InputError(
            "the data must be a path, a DataFrame, a pair (x, y), or a dict of arrays."
        )
    given = {
        name: np.asarray(values)
        for name, values in (
            data if isinstance(data, Mapping) else dict(zip("xy", data, strict=True))
        ).items()
    }
    arrays = {
        name: values.astype(str) if values.dtype == object else values
        for name, values in given.items()
    }
    archive = io.BytesIO()
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    return examples_from_arrays(arrays, "the data"), archive.getvalue()


def _folder_choices(folder: Path) -> dict[str, Choice]:
    parts = sorted(
        part
        for part in folder.iterdir()
        if part.is_dir() and any(own.is_dir() for own in part.iterdir())
    )
    train, *tests = (
        [part for part in parts if word in part.name.casefold()]
        for word in ("train", "test", "val")
    )
    split = [train[0], next(filter(None, tests))[0]] if train and any(tests) else [folder]
    folders = dict(zip(PATH_KEYS, split, strict=False))
    shapes = image_shapes(class_images(folders["path"]))
    height, width, _ = shapes.most_common(1)[0][0]
    shrink = min(1, MAX_IMAGE_SIDE / max(height, width))
    return {
        **{key: Choice(str(path)) for key, path in folders.items()},
        "image_size": Choice(
            [max(1, round(side * shrink)) for side in (height, width)],
            f"every image is resized; the commonest is {height}×{width}",
        ),
        "channels": Choice(max(shape[2] for shape in shapes), "1 is grey, and 3 is colour"),
    }


def _decide(
    examples: Examples, section: Data, kind: str | None, given: dict[str, Choice]
) -> tuple[Examples, Sections]:
    data: dict[str, Choice] = {}
    if isinstance(examples.x, pd.DataFrame):
        useless = useless_columns(examples.x, section.max_categories)
        x = examples.x.drop(columns=list(useless))
        if useless or section.drop:
            given["drop"] = Choice(
                [
                    *(Choice(name, "as given") for name in section.drop),
                    *(Choice(*item) for item in useless.items()),
                ]
            )
        notes = [
            note for note in examples.notes if not any(f": {name!r} " in note for name in useless)
        ]
        examples = replace(examples, x=x, notes=(*notes, *_column_notes(x, section.max_categories)))
        if len(x.select_dtypes("category").columns):
            data["max_categories"] = Choice(
                section.max_categories, "in each column; rarer ones get no feature"
            )
    goal, shape = choose_goal(examples, kind), examples.x.shape[1:]
    rows = len(examples.y) - (examples.test_rows or round(section.test_fraction * len(examples.y)))
    if not examples.test_rows:
        data["test_fraction"] = Choice(
            section.test_fraction,
            "held out" + ", from each class alike" * (goal.loss.value != "mse"),
        )
    data["scale"] = Choice("standard", "to mean 0 and deviation 1, fitted on the training rows")
    if goal.loss.value == "mse":
        data["scale_target"] = Choice(
            "standard", "results and predictions stay in the target's units"
        )
    model = {"layers": choose_layers(shape, rows, goal.outputs)}
    train = {"loss": goal.loss, **choose_budget(rows, images=len(shape) == 3)}
    return examples, {"data": given | data | given, "model": model, "train": train}


def _column_notes(x: pd.DataFrame, max_categories: int) -> list[str]:
    categories = [str(name) for name in x.select_dtypes("category").columns]
    notes = [
        f"{len(x):,} rows, with {x.shape[1] - len(categories)} column(s) of numbers and {len(categories)} of categories"
    ]
    for name, values in x.items():
        missing = int(values.isna().sum())
        if name in categories:
            count = len(values.cat.categories)
            kept = f", of which the {max_categories} commonest are kept" * (count > max_categories)
            notes.append(
                f"{name!r} has {count:,} categories{kept}"
                + f"; {missing:,} missing value(s) favour none" * (missing > 0)
            )
        elif missing:
            notes.append(
                f"{name!r} has {missing:,} missing value(s), filled with the training rows' median"
            )
    return notes
