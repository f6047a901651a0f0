"""Keras's optimizers with PyTorch's conventions, for which Keras has no switch."""

from keras import Variable, ops, optimizers

from .tensors import Tensor


class RateOutsideVelocitySGD(optimizers.SGD):
    """Its velocity sums the gradients alone, so a new rate applies to all of it at once."""

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """Update one variable."""
        velocity = self.momentums[self._get_variable_index(variable)]
        direction = velocity * self.momentum + gradient
        self.assign(velocity, direction)
        if self.nesterov:
            direction = gradient + direction * self.momentum
        self.assign_sub(variable, ops.multiply(direction, learning_rate))


class EpsilonAfterCorrectionAdam(optimizers.Adam):
    """Adds epsilon to the root of the second moment after its bias correction."""

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """Update one variable."""
        index = self._get_variable_index(variable)
        first = self._momentums[index]
        second = self._velocities[index]
        self.assign_add(first, ops.subtract(gradient, first) * (1 - self.beta_1))
        self.assign_add(second, ops.subtract(ops.square(gradient), second) * (1 - self.beta_2))

        step = ops.cast(self.iterations + 1, variable.dtype)
        mean = first / (1 - ops.power(self.beta_1, step))
        mean_square = second / (1 - ops.power(self.beta_2, step))
        direction = mean / (ops.sqrt(mean_square) + self.epsilon)
        self.assign_sub(variable, ops.multiply(direction, learning_rate))


class EpsilonOutsideRootRMSprop(optimizers.RMSprop):
    """Adds epsilon to the root of the mean square, rather than under it."""

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """Update one variable."""
        running = self._velocities[self._get_variable_index(variable)]
        mean_square = running * self.rho + ops.square(gradient) * (1 - self.rho)
        self.assign(running, mean_square)
        direction = gradient / (ops.sqrt(mean_square) + self.epsilon)
        self.assign_sub(variable, ops.multiply(direction, learning_rate))
