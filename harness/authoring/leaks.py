"""Finds columns that give the target away.

They do if a very simple model predicts the target from them almost without error, on rows that it
was not fitted to. An easy task can look the same, so the columns are only named.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from harness.data.examples import Examples
from harness.worker import Array

MAX_ROWS = 4_000
MAX_VALUES = 100_000  # rows times columns
MAX_COLUMNS = 8  # that give a target away together
MAX_LEAKS = 3  # for one target
MAX_TARGETS = 5
MAX_LINEAR_CLASSES = 10  # a linear model of more is slow to fit
# The most error that a model may make, as a share of what guessing makes.
AMOUNT_ERROR = 0.03
CLASS_ERROR = 0.01
# It takes this many rows that guessing gets wrong to tell a leak from luck.
MIN_EVIDENCE = 30
# A few columns together separate the classes of many a small and honest table, so that takes more.
MIN_EVIDENCE_OF_SEPARATION = 300


@dataclass(frozen=True)
class Check:
    """A simple model, and the rows on which it is tried."""

    description: str
    model: Any
    x: pd.DataFrame
    y: Array  # floats for amounts, and integers for classes
    one_column: bool = False  # it tries columns singly, not together

    @property
    def is_regression(self) -> bool:
        """Whether the target is an amount."""
        return self.y.dtype.kind == "f"

    def find_columns(self) -> list[str]:
        """Return columns that give the target away, none of which can be spared, or else none."""
        is_separation = not self.is_regression and not self.one_column
        evidence = MIN_EVIDENCE_OF_SEPARATION if is_separation else MIN_EVIDENCE
        if self.x.empty or _rows_guessed_wrong(self.y) < evidence:
            return []
        ranked = self._most_important_columns()
        if self.one_column:
            return [name for name in ranked[:3] if self._gives_away([name])][:1]
        if not self._gives_away(ranked):
            return []
        needed = ranked
        for name in reversed(ranked):
            fewer = [other for other in needed if other != name]
            if fewer and self._gives_away(fewer):
                needed = fewer
        return [name for name in self.x.columns if name in needed]

    def error(self, columns: list[str]) -> float:
        """The model's error from these columns, on held-out rows, as a share of guessing's."""
        x = self.x[columns].to_numpy()
        answers = np.empty_like(self.y)
        for train, held_out in KFold(5, shuffle=True, random_state=0).split(x):
            answers[held_out] = self.model.fit(x[train], self.y[train]).predict(x[held_out])
        if self.is_regression:
            # Absolute errors, so that fitting a few huge values is not enough.
            return np.abs(answers - self.y).sum() / np.abs(self.y - np.median(self.y)).sum()
        return (answers != self.y).sum() / _rows_guessed_wrong(self.y)

    def _gives_away(self, columns: list[str]) -> bool:
        return self.error(columns) <= (AMOUNT_ERROR if self.is_regression else CLASS_ERROR)

    def _most_important_columns(self) -> list[str]:
        self.model.fit(self.x.to_numpy(), self.y)
        if hasattr(self.model, "coef_"):
            importance = np.abs(np.atleast_2d(self.model.coef_)).sum(axis=0)
        else:
            importance = self.model.feature_importances_
        return list(self.x.columns[np.argsort(-importance, kind="stable")[:MAX_COLUMNS]])


def leak_notes(examples: Examples, is_regression: bool) -> list[str]:
    """Return a warning for each column, or set of columns, that gives a target away."""
    if examples.x.ndim != 2:
        return []
    x, targets = _sample(examples)
    notes = []
    with threadpool_limits(1), warnings.catch_warnings():
        # A logistic regression never converges on classes that it separates perfectly.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for name, target in targets.iloc[:, :MAX_TARGETS].items():
            y = target.to_numpy(float) if is_regression else pd.factorize(target)[0]
            notes += _notes_on_target(x, y, str(name))
    return notes


def _sample(examples: Examples) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Some rows' features and targets. Repeated rows go, or a tree could learn them by heart."""
    row_count, column_count = examples.x.shape
    size = min(MAX_ROWS, max(200, MAX_VALUES // max(1, column_count)))
    rows = np.random.RandomState(0).permutation(row_count)[:size]
    x = pd.DataFrame(examples.x.take(rows, axis=0))
    y = pd.DataFrame(examples.y.take(rows, axis=0))
    if isinstance(examples.x, np.ndarray):  # named as `describe` names them
        x = x.astype(float).add_prefix("x")
    if isinstance(examples.y, np.ndarray):
        y = y.add_prefix("y")
    is_first = ~pd.concat([x, y], axis=1, ignore_index=True).duplicated().to_numpy()
    return x[is_first], y[is_first]


def _notes_on_target(x: pd.DataFrame, y: Array, target: str) -> list[str]:
    """Find a leak, set its columns aside, and look again."""
    notes: list[str] = []
    while len(notes) < MAX_LEAKS and not x.empty:
        leak = _first_leak(x, y)
        if leak is None:
            break
        check, columns = leak
        names = " and ".join(repr(name) for name in columns)
        notes.append(
            f"WARNING: {target!r} follows from {names}. Cross-validated on {len(check.y):,} rows, "
            f"{check.description} made {check.error(columns):.1%} of the error that guessing "
            "makes. Nothing is dropped for this: add to data.drop what will not be known "
            "when you predict"
        )
        x = x.drop(columns=columns)
    return notes


def _first_leak(x: pd.DataFrame, y: Array) -> tuple[Check, list[str]] | None:
    checks = _checks_of_amounts(x, y) if y.dtype.kind == "f" else _checks_of_classes(x, y)
    for check in checks:
        columns = check.find_columns()
        if columns:
            return check, columns
    return None


def _checks_of_amounts(x: pd.DataFrame, y: Array) -> list[Check]:
    line = LinearRegression()
    tree = DecisionTreeRegressor(max_leaf_nodes=200, random_state=0)
    numbers, amounts = _complete_numbers(x, y)
    positive = numbers[amounts > 0]
    logs = np.log(positive.loc[:, (positive > 0).all()])
    log_amounts = np.log(amounts[amounts > 0])
    return [
        Check("a straight line", line, _standardized(numbers), amounts, one_column=True),
        Check("a decision tree", tree, _ranks(x), y, one_column=True),
        Check("a weighted sum", line, _standardized(numbers), amounts),
        # This finds products and ratios.
        Check("a weighted sum of logarithms", line, _standardized(logs), log_amounts),
    ]


def _checks_of_classes(x: pd.DataFrame, y: Array) -> list[Check]:
    class_count = len(np.unique(y))
    leaves = max(8, 2 * class_count)
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=leaves, random_state=0)
    ranks = _ranks(x)
    checks = [
        Check("a small decision tree", tree, ranks, y, one_column=True),
        Check("a small decision tree", tree, ranks, y),
    ]
    if class_count <= MAX_LINEAR_CLASSES:
        numbers, labels = _complete_numbers(x, y)
        linear = LogisticRegression(C=1e4)
        checks.append(Check("a linear model", linear, _standardized(numbers), labels))
    return checks


def _rows_guessed_wrong(y: Array) -> int:
    """The number of rows whose target is not the commonest."""
    return len(y) - int(np.unique(y, return_counts=True)[1].max())


def _ranks(x: pd.DataFrame) -> pd.DataFrame:
    """Every column as a tree takes it. A blank is -1, since being blank can give a target away."""
    return pd.DataFrame({name: pd.factorize(values, sort=True)[0] for name, values in x.items()})


def _complete_numbers(x: pd.DataFrame, y: Array) -> tuple[pd.DataFrame, Array]:
    """The fullest columns of numbers, as many as leave half the rows whole, and those rows."""
    is_present = x.select_dtypes("number").notna()
    is_whole_row = np.ones(len(x), bool)
    kept = set()
    for name in is_present.sum().sort_values(ascending=False, kind="stable").index:
        still_whole = is_whole_row & is_present[name].to_numpy()
        if still_whole.mean() >= 0.5:
            is_whole_row = still_whole
            kept.add(name)
    return x.loc[is_whole_row, x.columns.isin(kept)], y[is_whole_row]


def _standardized(numbers: pd.DataFrame) -> pd.DataFrame:
    """The columns that vary, on one scale, so that a linear model's weights can be compared."""
    varying = numbers.loc[:, numbers.max() > numbers.min()]
    return (varying - varying.mean()) / varying.std()
