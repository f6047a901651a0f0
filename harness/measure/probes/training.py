"""The probes of losses, optimizers and schedules."""

from harness.measure.probes.building import Probe, Table, dense, probe


def training_probes() -> list[Probe]:
    """Those that every backend is offered."""

    def mlp(activation: str, outputs: int) -> list[Table]:
        return [dense(7, activation), dense(outputs)]

    row = (6,)
    binary = "binary_cross_entropy"
    return [
        probe("batches", row, mlp("relu", 3)),
        probe("momentum", row, mlp("tanh", 3), "mse", momentum=0.8),
        probe("nesterov", row, mlp("sigmoid", 1), binary, momentum=0.9, nesterov=True),
        probe("adam_epsilon", row, mlp("relu", 1), "mse", 1e-3, type="adam", learning_rate=1e-4),
        probe("weight_decay", row, mlp("gelu", 3), binary, type="adamw", weight_decay=0.3),
        probe("confident_mistakes", row, [dense(3)], size=50, learning_rate=1e-4),
    ]


def optimizer_probes() -> list[Probe]:
    """Schedules, clipping, decay, and other frameworks' conventions."""
    row = (6,)
    mlp = [dense(7, "silu"), dense(3)]
    cosine = {"schedule": {"type": "cosine", "warmup_steps": 3, "final_rate": 1e-3}}
    drops = {"schedule": {"type": "step", "epochs": 2, "factor": 0.5}}
    frozen = [
        {**dense(7, "elu"), "frozen": True},
        {"type": "batch_norm", "frozen": True},
        {**dense(7, "leaky_relu"), "slope": 0.2, "bias": False},
        {"type": "batch_norm", "unbiased": True},
        dense(3),
    ]
    tiny: Table = {"size": 1e-3, "learning_rate": 1e-4}  # so that epsilon matters
    return [
        probe(
            "cosine_and_l2",
            row,
            mlp,
            train={**cosine, "label_smoothing": 0.1},
            momentum=0.9,
            l2=0.1,
            clip_norm=0.2,
        ),
        probe(
            "rate_in_velocity",
            row,
            mlp,
            "mae",
            train=drops,
            momentum=0.9,
            nesterov=True,
            rate_in_velocity=True,
            clip_value=0.03,
        ),
        probe(
            "rmsprop", row, mlp, "huber", train={"huber_delta": 0.5}, type="rmsprop", epsilon=1e-3
        ),
        probe(
            "rmsprop_outside_root",
            row,
            mlp,
            "mse",
            type="rmsprop",
            epsilon=1e-4,
            epsilon_outside_root=True,
            **tiny,
        ),
        probe(
            "adam_after_correction",
            row,
            mlp,
            "mse",
            type="adam",
            epsilon=1e-5,
            epsilon_after_correction=True,
            **tiny,
        ),
        probe(
            "frozen_and_decay",
            row,
            frozen,
            "binary_cross_entropy",
            train={**cosine, "label_smoothing": 0.2},
            type="adamw",
            weight_decay=0.3,
            decay_matrices_only=True,
        ),
    ]
