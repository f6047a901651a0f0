"""Records what autograd does in one step, so that later steps run it with no Python and no autograd in between."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten


def trace(function: Callable[..., Any], *examples: torch.Tensor) -> Callable[..., Any]:
    """For arguments of these shapes. Tensors that the function finds elsewhere stay shared with it."""
    module = make_fx(function)(*examples)
    for node in list(module.graph.nodes):
        _simplify(module, node)
    module.graph.eliminate_dead_code()
    for node in module.graph.nodes:  # TorchScript picks each overload itself
        node.target = getattr(node.target, "overloadpacket", node.target)
        node.kwargs = {
            key: str(value) if key == "device" else value for key, value in node.kwargs.items()
        }
    module.recompile()
    # Its optimizer takes longer over these graphs than it ever gives back.
    torch._C._set_graph_executor_optimize(False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.jit.script(module).forward


def _simplify(module: fx.GraphModule, node: fx.Node) -> None:
    """Autograd leaves many views that change nothing, and each costs as much as a small product."""
    source: Any = node.args[0] if node.args else None
    if node.target is aten.detach.default:
        node.replace_all_uses_with(source)
    elif node.target is aten.t.default and source.target is aten.t.default:
        node.replace_all_uses_with(source.args[0])
    elif node.target is aten.t.default and source.op == "get_attr":
        module.register_buffer(node.name, getattr(module, source.target).detach().t())
        node.op, node.target, node.args = "get_attr", node.name, ()
