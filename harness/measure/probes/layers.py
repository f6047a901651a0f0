"""The probes of layers."""

from harness.measure.probes.building import Probe, Table, conv, dense, probe


def layer_probes() -> list[Probe]:
    """Padding, pooling, the norms, dropout and branches."""
    flatten = {"type": "flatten"}
    norm = {"type": "batch_norm", "activation": "relu"}
    avg_pool = {"type": "avg_pool", "size": 2}
    max_pool = {"type": "max_pool", "size": 2}
    overlapping_pool = {"type": "max_pool", "size": 3, "stride": 2}
    layer_norm = {"type": "layer_norm", "activation": "tanh"}
    block = {"type": "residual", "layers": [conv(4, 3), layer_norm]}

    strided = [conv(3, 4, "leaky_relu", stride=2), conv(4, 2, "relu", padding="valid"), flatten]
    pooled = [conv(4, 3, "tanh"), overlapping_pool, avg_pool, {"type": "global_avg_pool"}]
    lenet = [conv(3, 5, "relu"), avg_pool, conv(4, 3, "relu"), max_pool, flatten]
    norms = [conv(4, 3), norm, block, flatten, dense(6), norm]
    dropped = [dense(7, "relu"), {"type": "dropout", "rate": 0.3}]
    dropped_image = [conv(2, 3, "relu"), {"type": "dropout", "rate": 0.5}, flatten]
    branches = [
        {**dense(6, "tanh"), "name": "left"},
        {**dense(6, "relu"), "name": "right", "inputs": ["input"]},
        {"type": "add", "inputs": ["left", "right", "input"]},
    ]
    return [
        probe("padding", (9, 7, 2), [*strided, dense(3)]),
        probe("pooling", (12, 10, 2), [*pooled, dense(2)], "mse"),
        probe("conv_and_pool", (12, 8, 1), [*lenet, dense(3)], type="adam", learning_rate=0.01),
        probe("norms", (6, 5, 2), [*norms, dense(3)]),
        probe("dropout", (6,), [*dropped, dense(3)]),
        probe("dropout_on_images", (6, 5, 1), [*dropped_image, dense(3)]),
        probe("branches", (6,), [*branches, dense(3)]),
    ]


def window_probes() -> list[Probe]:
    """General convolutions and pools, and blocks."""
    flatten = {"type": "flatten"}
    convolutions: list[Table] = [
        conv(4, [3, 2], "relu6", stride=[1, 2], padding=[[2, 0], 1]),
        conv(8, 3, "hard_swish", groups=4, bias=False),
        {"type": "group_norm", "groups": 2},
        conv(4, 2, "gelu_tanh", groups=2, dilation=2),
        {"type": "avg_pool", "size": 3, "stride": 2, "padding": "same"},
        {"type": "max_pool", "size": [2, 3], "stride": 1, "padding": [0, 1]},
        {"type": "avg_pool", "size": 3, "stride": 1, "padding": 1, "count_padding": True},
    ]
    strided = conv(4, 3, "tanh", stride=2, padding=1)
    gated: list[Table] = [
        {
            "type": "residual",
            "name": "block",
            "layers": [strided],
            "shortcut": [conv(4, 1, stride=2)],
        },
        {"type": "mean", "axes": [0, 1], "keep": True},
        {**dense(4, "hard_sigmoid"), "name": "gate"},
        {"type": "multiply", "inputs": ["block", "gate"]},
        {"type": "repeat", "count": 2, "layers": [conv(4, 3, "tanh"), {"type": "rms_norm"}]},
        {"type": "slice", "axis": 1, "start": 1, "activation": "softmax"},
    ]
    sequences: list[Table] = [
        {"type": "reshape", "shape": [12, 2]},
        {**conv(4, 3, "tanh", dilation=2, groups=2, padding=[[4, 0]]), "type": "conv1d"},
        {"type": "batch_norm"},
        {"type": "max_pool1d", "size": 2},
        {"type": "avg_pool1d", "size": 3, "stride": 2, "padding": "same"},
        {"type": "global_avg_pool"},
    ]
    return [
        probe("convolutions", (9, 8, 2), [*convolutions, flatten, dense(3)], size=3),
        probe("shortcut_and_gate", (7, 6, 2), [*gated, flatten, dense(3)]),
        probe("windows_on_sequences", (24,), [*sequences, dense(3)]),
    ]


def sequence_probes() -> list[Probe]:
    """Embeddings, attention, recurrence and the weightless layers."""
    sequence = {"type": "reshape", "shape": [5, 4]}
    embedding = {"type": "embedding", "tokens": 7, "units": 8, "name": "words"}
    attention = {"type": "attention", "heads": 2, "causal": True}
    transformer: list[Table] = [
        embedding,
        {"type": "positions"},
        {"type": "residual", "layers": [{"type": "layer_norm"}, attention]},
        {"type": "attention", "heads": 3, "head_size": 2, "bias": False},
        {**dense(7), "tied_to": "words"},
    ]
    lstms = [
        {**embedding, "padding_token": 0},
        {"type": "lstm", "units": 3, "output": "all", "bidirectional": True, "two_biases": True},
        {"type": "lstm", "units": 4},
    ]
    grus: list[Table] = [
        sequence,
        {"type": "gru", "units": 3, "output": "all", "reset_after": False},
        {"type": "gru", "units": 4, "bidirectional": True},
    ]
    by_hand: list[Table] = [
        {**sequence, "name": "rows"},
        {"type": "constant", "shape": [1, 4], "initial": "random", "name": "token"},
        {"type": "concatenate", "axis": 0, "inputs": ["token", "rows"], "name": "joined"},
        {"type": "transpose", "axes": [1, 0], "name": "turned"},
        {"type": "matmul", "inputs": ["joined", "turned"]},
        {"type": "scale", "factor": 0.5, "offset": 1.0},
        {"type": "softmax", "axis": 0, "name": "shares"},
        {"type": "matmul", "inputs": ["shares", "joined"]},
        {"type": "slice", "axis": 0, "step": 2},
        {"type": "mean", "axes": [0]},
    ]
    return [
        probe("transformer", (5,), transformer, positions=(5,), type="adam", learning_rate=0.01),
        probe("lstm", (5,), [*lstms, dense(3)], learning_rate=0.5),
        probe("gru", (20,), [*grus, dense(3)], learning_rate=0.5),
        probe("weightless", (20,), [*by_hand, dense(3)]),
    ]
