"""Records what autograd does in one step, so that later steps run without Python or autograd."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

aten = torch.ops.aten


def trace(function: Callable[..., Any], *examples: torch.Tensor) -> Callable[..., Any] | None:
    """A TorchScript version of `function`, for arguments with the shapes of the `examples`.

    Tensors that the function finds elsewhere, such as a model's parameters, stay shared with it.
    The result is None where this Python or this PyTorch cannot make one.
    """
    if sys.version_info >= (3, 14):
        print("traced-step is left out: TorchScript does not support this Python", file=sys.stderr)
        return None
    try:
        traced = _script(function, examples)
        with torch.inference_mode():
            traced(*examples)  # some faults show only at the first call
    except Exception as error:  # TorchScript is deprecated, and make_fx is experimental
        print(f"traced-step is left out: {error}", file=sys.stderr)
        return None
    return traced


def _script(function: Callable[..., Any], examples: tuple[torch.Tensor, ...]) -> Callable[..., Any]:
    from torch.fx.experimental.proxy_tensor import make_fx

    module = make_fx(function)(*examples)
    for node in list(module.graph.nodes):
        _simplify(module, node)
    module.graph.eliminate_dead_code()
    for node in module.graph.nodes:
        _adapt_to_torchscript(node)
    module.recompile()
    # TorchScript's optimizer takes longer over these graphs than it ever saves.
    torch._C._set_graph_executor_optimize(False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.jit.script(module).forward


def _adapt_to_torchscript(node: fx.Node) -> None:
    # Name the operator rather than one overload of it: TorchScript picks the overload itself.
    node.target = getattr(node.target, "overloadpacket", node.target)
    if "device" in node.kwargs:
        node.update_kwarg("device", str(node.kwargs["device"]))


def _simplify(module: fx.GraphModule, node: fx.Node) -> None:
    """Bypass a needless view. Autograd leaves many, and each costs as much as a small product."""
    source: Any = node.args[0] if node.args else None
    is_transpose = node.target is aten.t.default
    if node.target is aten.detach.default:
        node.replace_all_uses_with(source)
    elif is_transpose and source.target is aten.t.default:
        # Two transposes cancel.
        node.replace_all_uses_with(source.args[0])
    elif is_transpose and source.op == "get_attr":
        # Transpose a parameter once, here. The view follows the parameter's later updates.
        transposed = getattr(module, source.target).detach().t()
        module.register_buffer(node.name, transposed)
        node.op = "get_attr"
        node.target = node.name
        node.args = ()
