"""What a task file may say. docs/tasks.md gives each key's meaning."""

from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT = 1
PATH_KEYS = ("path", "test_path")

Count = Annotated[int, Field(gt=0, le=10**9)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Text = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
ColumnName = str | int  # a name, or a position


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Data(Section):
    path: Text | None = None
    test_path: Text | None = None
    dataset: str | None = None
    target: ColumnName | list[ColumnName] | None = None
    drop: list[ColumnName] = []
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    scale: Literal["none", "standard", "unit"] = "none"
    scale_target: Literal["none", "standard"] = "none"
    max_categories: Annotated[int, Field(ge=2, le=10_000)] = 20
    # These settle what a file leaves open. Left out, each is worked out from the file.
    categories: list[ColumnName] | None = None
    numbers: list[ColumnName] | None = None
    match_case: bool | None = None
    header: bool | None = None
    skip_rows: Annotated[int, Field(ge=0, le=10**6)] | None = None
    separator: Annotated[str, Field(pattern=r"^[\t !#-~]$")] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Text | None = None
    sheet: str | None = None
    image_size: (
        Annotated[list[Annotated[int, Field(gt=0, le=4096)]], Field(min_length=2, max_length=2)]
        | None
    ) = None
    channels: Literal[1, 3] | None = None

    @property
    def targets(self) -> list[ColumnName]:
        return (
            self.target
            if isinstance(self.target, list)
            else []
            if self.target is None
            else [self.target]
        )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.path is not None and self.dataset is not None:
            raise ValueError("give path or dataset, not both")
        return self


class _Layer(Section):
    activation: Literal["relu", "leaky_relu", "tanh", "sigmoid", "gelu"] | None = None


class Dense(_Layer):
    type: Literal["dense"]
    units: Count


class Conv2d(_Layer):
    type: Literal["conv2d"]
    filters: Count
    kernel: Count
    stride: Count = 1
    padding: Literal["valid", "same"] = "valid"


class Pool(_Layer):
    type: Literal["avg_pool", "max_pool"]
    size: Count
    stride: Count | None = None


class Flatten(_Layer):
    type: Literal["flatten", "global_avg_pool"]


class BatchNorm(_Layer):
    type: Literal["batch_norm"]
    epsilon: Positive = 1e-5
    momentum: Share = 0.9


class LayerNorm(_Layer):
    type: Literal["layer_norm"]
    epsilon: Positive = 1e-5


class Dropout(_Layer):
    type: Literal["dropout"]
    rate: Share = 0.5


class Residual(_Layer):
    type: Literal["residual"]
    layers: Annotated[list["AnyLayer"], Field(min_length=1)]


AnyLayer = Annotated[
    Dense | Conv2d | Pool | Flatten | BatchNorm | LayerNorm | Dropout | Residual,
    Field(discriminator="type"),
]


class Model(Section):
    init: Literal["glorot_uniform", "lecun_normal", "he_normal"] = "glorot_uniform"
    layers: Annotated[list[AnyLayer], Field(min_length=1)]


class Sgd(Section):
    type: Literal["sgd"]
    learning_rate: Positive = 0.01
    momentum: Share = 0.0
    nesterov: bool = False

    @model_validator(mode="after")
    def _nesterov_has_momentum(self) -> Self:
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum above 0")
        return self


class _Adaptive(Section):
    learning_rate: Positive = 0.001
    beta1: Share = 0.9
    beta2: Share = 0.999
    epsilon: Positive = 1e-7


class Adam(_Adaptive):
    type: Literal["adam"]


class AdamW(_Adaptive):
    type: Literal["adamw"]
    weight_decay: Annotated[float, Field(ge=0)] = 0.01


class Train(Section):
    loss: Literal["cross_entropy", "binary_cross_entropy", "mse"]
    optimizer: Annotated[Sgd | Adam | AdamW, Field(discriminator="type")]
    batch_size: Count
    epochs: Annotated[int, Field(ge=0, le=10**6)]
    shuffle: bool = True


class Task(Section):
    format: Literal[1] = 1
    name: Annotated[str, Field(min_length=1, max_length=200)]
    data: Data
    model: Model
    train: Train

    def without_folders(self) -> Self:
        """For whatever gets published: a folder's name may be a user's."""
        names = {
            key: PurePath(path).name or "."
            for key in PATH_KEYS
            if (path := getattr(self.data, key))
        }
        return self.model_copy(update={"data": self.data.model_copy(update=names)})
