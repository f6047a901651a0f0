"""What a task file may say. docs/tasks.md gives each key's meaning."""

import dataclasses
import functools
import operator
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from harness.layers import KINDS
from harness.layers.activations import ACTIVATIONS
from harness.layers.base import COUNT, POSITIVE, SHARE, Kind

FORMAT = 1
PATH_KEYS = ("path", "test_path")

Count = Annotated[int, Field(**COUNT)]
Positive = Annotated[float, Field(**POSITIVE)]
Share = Annotated[float, Field(**SHARE)]
Text = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
ColumnName = str | int  # a name, or a position
Marker = int | float | str  # a value that stands for a missing one


class Section(BaseModel):
    """A table of a task file. An unknown key or a value of the wrong type is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Data(Section):
    """Where the rows come from, and how they are read, split and scaled."""

    path: Text | None = None
    test_path: Text | None = None
    dataset: str | None = None
    target: ColumnName | list[ColumnName] | None = None
    drop: list[ColumnName] = []
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    scale: Literal["none", "standard", "unit"] = "none"
    scale_target: Literal["none", "standard"] = "none"
    max_categories: Annotated[int, Field(ge=2, le=10_000)] = 20
    missing: list[Marker] | dict[str, list[Marker]] | None = None  # for all columns, or by column
    shape: Annotated[list[Count], Field(min_length=1, max_length=3)] | None = None
    text: ColumnName | None = None
    vocabulary: Annotated[int, Field(ge=3, le=10**6)] | None = None
    context: Annotated[int, Field(gt=0, le=10**5)] | None = None  # a row's words or characters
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
        """The target columns, as a list however they were written."""
        if self.target is None:
            return []
        return self.target if isinstance(self.target, list) else [self.target]

    @property
    def is_plain_text(self) -> bool:
        """Whether the data is running text, whose target is each next character."""
        return self.context is not None and self.target is None and self.text is None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.path is not None and self.dataset is not None:
            raise ValueError("give path or dataset, not both")
        return self


class LayerSection(Section):
    """The keys that every layer has. Each kind adds its own, from its module in harness.layers."""

    type: str
    name: Text | None = None
    inputs: Annotated[list[Text], Field(min_length=1)] | None = None
    activation: Literal[*ACTIVATIONS] | None = None  # type: ignore[valid-type]
    slope: Annotated[float, Field(ge=0, le=1)] | None = None
    frozen: bool | None = None

    def kind(self) -> Kind:
        """The layer's definition, with these values of its keys."""
        kind = KINDS[self.type]
        others = {*LayerSection.model_fields, *kind.lists}
        return kind(**self.model_dump(exclude=others, exclude_none=True))

    @model_validator(mode="after")
    def _slope_is_for_leaky_relu(self) -> Self:
        if self.slope is not None and self.activation != "leaky_relu":
            raise ValueError('slope needs activation = "leaky_relu"')
        return self


LayerList = Annotated[list["AnyLayer"], Field(min_length=1)]


def _section_for(kind: Any) -> type[LayerSection]:
    """Workers read the kinds too, and have no pydantic. So a kind's keys are a dataclass's."""
    keys: dict[str, Any] = {"type": (Literal[kind.type], ...)}
    for key in dataclasses.fields(kind):
        limits = dict(key.metadata)
        key_type: Any = key.type
        if limits.pop("is_feature", False):
            keys[key.name] = (key_type | None, Field(None, **limits))
        else:
            default = ... if key.default is dataclasses.MISSING else key.default
            keys[key.name] = (key_type, Field(default, **limits))
    for name in kind.lists:
        keys[name] = (LayerList, ...) if name == "layers" else (LayerList | None, None)
    return create_model(kind.__name__, __base__=LayerSection, **keys)


LAYER_SECTIONS = [_section_for(kind) for kind in KINDS.values()]
if TYPE_CHECKING:
    AnyLayer = LayerSection
else:
    AnyLayer = Annotated[
        functools.reduce(operator.or_, LAYER_SECTIONS), Field(discriminator="type")
    ]


class Model(Section):
    """The layers, and how their weights start."""

    init: Literal["glorot_uniform", "lecun_normal", "he_normal", "normal"] = "glorot_uniform"
    deviation: Positive | None = None
    weights: Text | None = None  # an .npz file, or a saved model's folder
    new_layers: list[int] | None = None  # the positions of those that do not start from `weights`
    layers: Annotated[list[AnyLayer], Field(min_length=1)]

    @model_validator(mode="after")
    def _normal_has_a_deviation(self) -> Self:
        if (self.init == "normal") != (self.deviation is not None):
            raise ValueError('init = "normal" and deviation go together')
        return self

    @model_validator(mode="after")
    def _new_layers_exist(self) -> Self:
        if self.new_layers is not None and self.weights is None:
            raise ValueError("new_layers needs weights, for the other layers to start from")
        count = len(self.layers)
        for position in self.new_layers or ():
            if not -count <= position < count:
                raise ValueError(f"new_layers has {position}, but the layers are 0 to {count - 1}")
        return self


class _Schedule(Section):
    warmup_steps: Annotated[int, Field(ge=0, le=10**9)] = 0


class ConstantSchedule(_Schedule):
    """The rate stays at its peak, once it has warmed up."""

    type: Literal["constant"]


class CosineSchedule(_Schedule):
    """The rate falls along half a cosine, over the rest of the training."""

    type: Literal["cosine"]
    final_rate: Annotated[float, Field(ge=0)] = 0.0


class StepSchedule(_Schedule):
    """The rate is multiplied by `factor` after every so many epochs."""

    type: Literal["step"]
    epochs: Count
    factor: Annotated[float, Field(gt=0, le=1)] = 0.1


AnySchedule = Annotated[
    ConstantSchedule | CosineSchedule | StepSchedule, Field(discriminator="type")
]


class _Optimizer(Section):
    """Keys that came after the first release default to None, which records do not store."""

    clip_value: Positive | None = None
    clip_norm: Positive | None = None
    l2: Annotated[float, Field(ge=0)] | None = None
    decay_matrices_only: bool | None = None


class Sgd(_Optimizer):
    """Stochastic gradient descent, with or without momentum."""

    type: Literal["sgd"]
    learning_rate: Positive = 0.01
    momentum: Share = 0.0
    nesterov: bool = False
    rate_in_velocity: bool | None = None

    @model_validator(mode="after")
    def _nesterov_has_momentum(self) -> Self:
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum above 0")
        return self


class _Adaptive(_Optimizer):
    learning_rate: Positive = 0.001
    beta1: Share = 0.9
    beta2: Share = 0.999
    epsilon: Positive = 1e-7
    epsilon_after_correction: bool | None = None


class Adam(_Adaptive):
    """Adam. By default, epsilon is added before the bias correction."""

    type: Literal["adam"]


class AdamW(_Adaptive):
    """Adam with decoupled weight decay."""

    type: Literal["adamw"]
    weight_decay: Annotated[float, Field(ge=0)] = 0.01


class RmsProp(_Optimizer):
    """RMSprop. By default, epsilon is added inside the root."""

    type: Literal["rmsprop"]
    learning_rate: Positive = 0.001
    rho: Share = 0.9
    epsilon: Positive = 1e-7
    epsilon_outside_root: bool | None = None


class Train(Section):
    """The loss, the optimizer and the batches."""

    loss: Literal["cross_entropy", "binary_cross_entropy", "mse", "mae", "huber"]
    label_smoothing: Share | None = None
    huber_delta: Positive | None = None
    optimizer: Annotated[Sgd | Adam | AdamW | RmsProp, Field(discriminator="type")]
    schedule: AnySchedule | None = None
    batch_size: Count
    epochs: Annotated[int, Field(ge=0, le=10**6)]
    shuffle: bool = True

    @model_validator(mode="after")
    def _keys_suit_the_loss(self) -> Self:
        if self.label_smoothing is not None and not self.loss.endswith("cross_entropy"):
            raise ValueError("label_smoothing needs a cross-entropy as the loss")
        if self.huber_delta is not None and self.loss != "huber":
            raise ValueError('huber_delta needs loss = "huber"')
        return self


class Task(Section):
    """A whole task file."""

    format: Literal[1] = 1
    name: Annotated[str, Field(min_length=1, max_length=200)]
    data: Data
    model: Model
    train: Train

    def without_folders(self) -> Self:
        """The task as it may be published: a folder's name may be a user's."""
        names = {}
        for key in PATH_KEYS:
            path = getattr(self.data, key)
            if path:
                names[key] = PurePath(path).name or "."
        model = self.model
        if model.weights:
            model = model.model_copy(update={"weights": PurePath(model.weights).name or "."})
        return self.model_copy(update={"data": self.data.model_copy(update=names), "model": model})
