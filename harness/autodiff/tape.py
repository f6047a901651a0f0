"""Values that remember how they were computed, and the walk back that gives their gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.worker import Array, Weights

# An input of an operation, and the function from the output's gradient to that input's.
Edge = tuple["Value", Callable[[Array], Array]]


class Tape:
    """Records one computation on a batch.

    A batch may repeat its rows. Only the distinct ones are computed, and `counts` says how often
    each stands in the batch.
    """

    def __init__(self, arithmetic: Exact, counts: Array) -> None:
        self.arithmetic = arithmetic
        self.batch_size = int(counts.sum())
        self.shares = counts / self.batch_size
        self.size = 0  # the values computed so far, a measure of the work
        self._recorded: list[tuple[Value, list[Edge]]] = []
        self._variables: dict[str, Value] = {}

    def constant(self, data: Array | float, *, per_row: bool = False) -> Value:
        """A value that gets no gradient. With `per_row`, its first axis is the batch's rows."""
        return Value(self, np.asarray(data, np.float64), per_row=per_row, needs_gradient=False)

    def variable(self, key: str, data: Array) -> Value:
        """A value whose gradient `gradients` gives under this key."""
        if key not in self._variables:
            exact = np.asarray(data, np.float64)
            self._variables[key] = Value(self, exact, per_row=False, needs_gradient=True)
        return self._variables[key]

    def record(self, data: Array, *edges: Edge) -> Value:
        """The result of an operation, with an edge to each of its inputs."""
        self.size += data.size
        per_row = any(parent.per_row for parent, _ in edges)
        live_edges = [edge for edge in edges if edge[0].needs_gradient]
        result = Value(self, data, per_row=per_row, needs_gradient=bool(live_edges))
        if live_edges:
            self._recorded.append((result, live_edges))
        return result

    def gradients(self, loss: Value) -> Weights:
        """The gradient of each variable. This uses the tape up, and frees it as it goes."""
        found = {loss: np.ones(loss.shape)}
        while self._recorded:
            value, edges = self._recorded.pop()
            if value not in found:  # the loss does not depend on it
                continue
            gradient = found.pop(value)
            for parent, pull_back in edges:
                part = pull_back(gradient)
                if parent in found:
                    part = self.arithmetic.round(found[parent] + part, part)
                found[parent] = part
        variables, self._variables = self._variables, {}
        return {
            key: found[variable] if variable in found else np.zeros(variable.shape)
            for key, variable in variables.items()
        }

    def terms_in_batch(self, terms: int) -> int:
        """The length, in the whole batch, of a sum that has so many terms in the distinct rows."""
        return terms * self.batch_size // len(self.shares)


class Value:
    """An array on a tape. Its operators broadcast as NumPy's do."""

    def __init__(self, tape: Tape, data: Array, *, per_row: bool, needs_gradient: bool) -> None:
        self.tape = tape
        self.data = data
        self.per_row = per_row
        self.needs_gradient = needs_gradient
        self.bias_key: str | None = None  # of a tensor that is added to it, along its last axis

    @property
    def shape(self) -> tuple[int, ...]:
        """The array's shape."""
        return self.data.shape

    def __add__(self, other: Value | Array | float) -> Value:
        right = self._as_value(other)
        total = self.tape.record(
            self.tape.arithmetic.round(self.data + right.data, right.data),
            (self, lambda gradient: self._unbroadcast(gradient, right)),
            (right, lambda gradient: right._unbroadcast(gradient, self)),
        )
        total.bias_key = right.bias_key or self.bias_key
        return total

    def __sub__(self, other: Value | Array | float) -> Value:
        return self + -self._as_value(other)

    def __neg__(self) -> Value:
        return self.tape.record(-self.data, (self, np.negative))

    def __mul__(self, other: Value | Array | float) -> Value:
        right = self._as_value(other)
        rounded = self.tape.arithmetic.round
        return self.tape.record(
            rounded(self.data * right.data),
            (self, lambda gradient: self._unbroadcast(rounded(gradient * right.data), right)),
            (right, lambda gradient: right._unbroadcast(rounded(gradient * self.data), self)),
        )

    def __matmul__(self, matrix: Value) -> Value:
        """Multiply the last axis by a matrix, or each of a stack of matrices by another's."""
        if matrix.data.ndim > 2:
            return self._multiply_stacks(matrix)
        rounded = self.tape.arithmetic.round_sum
        inner, outer = matrix.shape
        rows = self.data.reshape(-1, inner)

        def to_rows(gradient: Array) -> Array:
            return rounded(gradient.reshape(-1, outer) @ matrix.data.T, outer).reshape(self.shape)

        def to_matrix(gradient: Array) -> Array:
            terms = self.tape.terms_in_batch(len(rows))
            return rounded(rows.T @ gradient.reshape(-1, outer), terms)

        product = self.tape.arithmetic.multiply(rows, matrix.data).reshape(*self.shape[:-1], outer)
        return self.tape.record(product, (self, to_rows), (matrix, to_matrix))

    def _multiply_stacks(self, right: Value) -> Value:
        arithmetic = self.tape.arithmetic

        def to_left(gradient: Array) -> Array:
            return arithmetic.multiply(gradient, right.data.swapaxes(-1, -2))

        def to_right(gradient: Array) -> Array:
            product = arithmetic.multiply(self.data.swapaxes(-1, -2), gradient)
            return right._unbroadcast(product, self)

        product = arithmetic.multiply(self.data, right.data)
        return self.tape.record(product, (self, to_left), (right, to_right))

    def __getitem__(self, index: Any) -> Value:
        """A part, chosen by slices."""

        def pull_back(gradient: Array) -> Array:
            whole = np.zeros(self.shape)
            whole[index] = gradient
            return whole

        return self.tape.record(self.data[index], (self, pull_back))

    def transpose(self, *axes: int) -> Value:
        """The same values, with the axes in this order."""
        inverse = np.argsort(axes)
        moved = self.data.transpose(axes)
        return self.tape.record(moved, (self, lambda gradient: gradient.transpose(inverse)))

    def reshape(self, *shape: int) -> Value:
        """The same values in another shape."""
        reshaped = self.data.reshape(shape)
        return self.tape.record(reshaped, (self, lambda gradient: gradient.reshape(self.shape)))

    def sum(self, *axes: int) -> Value:
        """The sum over some of a row's axes, which stay with length 1."""
        total = self.data.sum(axes, keepdims=True)
        total = self.tape.arithmetic.round_sum(total, self.data.size // total.size)
        return self.tape.record(total, (self, self._broadcast))

    def mean(self, *axes: int) -> Value:
        """The mean over some of a row's axes, which stay with length 1."""
        total = self.sum(*axes)
        return total * (total.data.size / self.data.size)

    def batch_mean(self) -> Value:
        """The mean over the whole batch, and over every other axis but the last."""
        rows = self.data.reshape(len(self.data), -1, self.shape[-1])
        shares = self.tape.shares / rows.shape[1]
        terms = self.tape.batch_size * rows.shape[1]
        rounded = self.tape.arithmetic.round

        def pull_back(gradient: Array) -> Array:
            by_row = rounded(shares[:, None, None] * gradient)
            return np.broadcast_to(by_row, rows.shape).reshape(self.shape)

        mean = self.tape.arithmetic.round_sum(shares @ rows.sum(1), terms)
        result = self.tape.record(mean, (self, pull_back))
        result.per_row = False
        return result

    def _as_value(self, other: Value | Array | float) -> Value:
        return other if isinstance(other, Value) else self.tape.constant(other)

    def _broadcast(self, gradient: Array) -> Array:
        return np.broadcast_to(gradient, self.shape)

    def _unbroadcast(self, gradient: Array, partner: Value) -> Array:
        """Sum a gradient over the axes along which this value was stretched to meet `partner`."""
        if gradient.shape == self.shape:
            return gradient
        padded_shape = (1,) * (gradient.ndim - self.data.ndim) + self.shape
        axes = tuple(axis for axis, length in enumerate(padded_shape) if length == 1)
        terms = gradient.size // self.data.size
        if partner.per_row and not self.per_row:
            terms = self.tape.terms_in_batch(terms)
        return self.tape.arithmetic.round_total(gradient.sum(axes).reshape(self.shape), terms)
