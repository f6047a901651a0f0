"""LSTMs and GRUs."""

import torch
from harness.worker import Layer
from torch import Tensor, nn
from torch.nn import functional


class Recurrent(nn.Module):
    """Runs one of PyTorch's recurrent modules, and gives all of its states or the last."""

    def __init__(self, layer: Layer, cells_type: type[nn.RNNBase]) -> None:
        super().__init__()
        settings = layer.settings
        self.keeps_all = settings["output"] == "all"
        self.cells = cells_type(
            layer.input[-1],
            settings["units"],
            batch_first=True,
            bidirectional=settings["bidirectional"],
        )
        # PyTorch always has a second bias. If the task has none, it is never loaded or trained.
        for _, _, _, second_bias in self.cells.all_weights:
            nn.init.zeros_(second_bias)

    def forward(self, x: Tensor) -> Tensor:
        """Run along each sequence, from states of zero."""
        states, last = self.cells(x)
        if self.keeps_all:
            return states
        if isinstance(self.cells, nn.LSTM):
            last, _memory = last
        return last.transpose(0, 1).flatten(1)  # the directions, side by side


def lstm(layer: Layer) -> nn.Module:
    """An LSTM."""
    return Recurrent(layer, nn.LSTM)


def gru(layer: Layer) -> nn.Module:
    """A GRU, with its reset gate where the task has it."""
    return Recurrent(layer, nn.GRU if layer.settings["reset_after"] else ResetBeforeGru)


class ResetBeforeGru(nn.GRU):
    """A GRU whose reset gate scales the state before the recurrent product. It has one bias."""

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Every state, and each direction's last one, in the shapes that nn.GRU gives."""
        states = self._states(x, self.weight_ih_l0, self.weight_hh_l0, self.bias_ih_l0)
        if not self.bidirectional:
            return states, states[:, -1].unsqueeze(0)
        reverse_states = self._states(
            x.flip(1), self.weight_ih_l0_reverse, self.weight_hh_l0_reverse, self.bias_ih_l0_reverse
        )
        last = torch.stack([states[:, -1], reverse_states[:, -1]])
        return torch.cat([states, reverse_states.flip(1)], 2), last

    def _states(self, x: Tensor, kernel: Tensor, recurrent_kernel: Tensor, bias: Tensor) -> Tensor:
        widths = [2 * self.hidden_size, self.hidden_size]
        gates_kernel, candidate_kernel = recurrent_kernel.split(widths)
        state = x.new_zeros(len(x), self.hidden_size)
        states = []
        for product in functional.linear(x, kernel, bias).unbind(1):
            x_gates, x_candidate = product.split(widths, 1)
            gates = torch.sigmoid(x_gates + functional.linear(state, gates_kernel))
            reset, update = gates.chunk(2, 1)
            candidate = torch.tanh(x_candidate + functional.linear(reset * state, candidate_kernel))
            state = update * state + (1 - update) * candidate
            states.append(state)
        return torch.stack(states, 1)
