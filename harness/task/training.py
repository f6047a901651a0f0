"""Turns a task's training section into the optimizer that backends are given."""

from harness.task import schema
from harness.worker.optimizer import Optimizer, Schedule


def resolve_optimizer(train: schema.Train, steps_per_epoch: int) -> Optimizer:
    """The optimizer, with its schedule in steps."""
    settings = train.optimizer.model_dump(exclude_none=True)
    written = train.schedule
    if written is None:
        return Optimizer(**settings)
    schedule = Schedule(
        written.type,
        written.warmup_steps,
        total_steps=train.epochs * steps_per_epoch,
        final_rate=getattr(written, "final_rate", 0.0),
        drop_every=getattr(written, "epochs", 1) * steps_per_epoch,
        drop_factor=getattr(written, "factor", 1.0),
    )
    return Optimizer(**settings, schedule=schedule)
