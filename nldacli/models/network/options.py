"""What can be chosen about a discriminant network or a perceptron."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from nldacli.data.columns.encoding import Scaling
from nldacli.data.dataset import Dataset
from nldacli.data.settings import AS_IT_IS, Count, NonNegative, Positive, Share, auto_or, listed
from nldacli.errors import InputError
from nldacli.models.blend.fitting import PARTS
from nldacli.models.decisions import Rule
from nldacli.models.linear.fisher import Criterion
from nldacli.models.network.shape import Shape
from nldacli.models.options import DecisionOptions
from nldacli.models.recipe import BATCHING, blend_widths, usual_widths

MOST_LAYERS = 10
MOST_UNITS = 2048
MOST_MEMBERS = 100
MOST_EPOCHS = 10_000_000
MOST_WEIGHTS = 5_000_000
MOST_MATRIX_WEIGHTS = 4000  # 128 MB a matrix, and a second or so to factorise
MOST_PAIRED_UNITS = 700  # the products of each pair of a layer's inputs are held for a block of rows

Optimizer = Literal["lbfgs", "gradient", "natural", "conjugate-gradient", "bfgs", "dfp", "newton"]
# Stored results folders, models and pickles name the part that the trees have replaced.
PartName = Annotated[Literal[*PARTS], BeforeValidator(lambda name: "trees" if name == "products" else name)]  # type: ignore[valid-type]

_MOST_FLAGGED_LEVELS = 64
_Widths = Annotated[list[Annotated[int, Field(ge=1, le=MOST_UNITS)]], Field(max_length=MOST_LAYERS)]
_ALWAYS_SEARCH = ("lbfgs", "conjugate-gradient", "bfgs", "dfp")
_SECOND_ORDER = ("conjugate-gradient", "bfgs", "dfp", "newton", "levenberg-marquardt")


class NetworkOptions(DecisionOptions):
    """What a discriminant network and a perceptron share. None stands for a default that depends on the rest."""

    hidden: Annotated[_Widths, BeforeValidator(listed), WrapValidator(auto_or), AS_IT_IS] | None = None
    activation: Literal["tanh", "logistic"] = "tanh"
    penalty: Annotated[NonNegative, WrapValidator(auto_or), AS_IT_IS] | None = None
    members: Annotated[int, Field(ge=1, le=MOST_MEMBERS)] | None = None
    scaling: Scaling | None = None
    precision: Literal["float64", "float32"] | None = None

    optimizer: str = "lbfgs"
    line_search: bool | None = None
    inner_steps: Count | None = None
    learning_rate: Positive | None = None
    schedule: Literal["thesis", "constant", "inverse", "relative"] | None = None
    information: Literal["full", "layer", "kronecker", "diagonal"] = "full"
    variant: Literal["polak-ribiere", "fletcher-reeves", "hestenes-stiefel"] = "polak-ribiere"

    epochs: Annotated[int, Field(ge=1, le=MOST_EPOCHS)] | None = None
    tolerance: NonNegative | None = None
    max_seconds: Positive | None = None
    target_value: NonNegative | None = None
    validation_share: Share | None = None
    patience: Count = 20

    @model_validator(mode="after")
    def _step_rule_suits_optimizer(self) -> Self:
        if self.line_search is False and self.optimizer in _ALWAYS_SEARCH:
            raise ValueError(f"{self.optimizer} needs its line search. Remove line_search: false")
        if self.line_search and self.optimizer == "online":
            raise ValueError("online descent has no line search. Remove line_search")
        if self.schedule == "relative" and self.optimizer in ("gradient", "online"):
            raise ValueError("the schedule relative is for the natural gradient. Use thesis, constant or inverse")
        if self.schedule == "thesis" and (self.learning_rate or 0) >= 1:
            raise ValueError("the thesis's schedule, η ← η(1 − η), needs a learning_rate below 1")
        return self

    @property
    def widths(self) -> tuple[int, ...] | None:
        """The hidden layers, unless they are left to the recipe."""
        return tuple(self.hidden) if isinstance(self.hidden, list) else None

    @property
    def fixed_penalty(self) -> float | None:
        """None where it is chosen on held-out rows. The thesis's optimisers have none unless it is asked for."""
        if self.penalty is None:
            return None if self.optimizer == "lbfgs" else 0.0
        return None if isinstance(self.penalty, str) else self.penalty

    @property
    def is_plain(self) -> bool:
        """Whether this is the thesis's model: one network with no penalty and no calibration."""
        return self.fixed_penalty == 0 and (self.members or 1) == 1

    @property
    def searches(self) -> bool:
        return self.optimizer in (*_ALWAYS_SEARCH, "newton") if self.line_search is None else self.line_search

    @property
    def usual_epochs(self) -> int:
        if self.optimizer in ("lbfgs", "online"):
            return 300
        if self.optimizer in _SECOND_ORDER:
            return 30
        return 500 if self.searches else 2000

    @property
    def steps_per_epoch(self) -> int:
        if self.optimizer in _SECOND_ORDER:
            return self.inner_steps or 30
        return self.inner_steps or (10 if self.searches and self.optimizer != "lbfgs" else 1)

    @property
    def usual_rule(self) -> Rule:
        return "bayes" if self.is_plain else "compromise"

    @property
    def chosen_scaling(self) -> Scaling:
        if self.scaling is not None:
            return self.scaling
        if self.widths == ():
            return "none"
        return "standard" if self.is_plain else "auto"

    @property
    def chosen_precision(self) -> str:
        return self.precision or "float64"

    @property
    def most_flagged_levels(self) -> int:
        return super().most_flagged_levels if self.is_plain or self.widths == () else _MOST_FLAGGED_LEVELS

    @property
    def miniature(self) -> dict[str, Any]:
        penalty = 0 if self.is_plain else 1
        return {"optimizer": self.optimizer, "precision": self.precision, "penalty": penalty, "epochs": 2}

    @property
    def notices(self) -> list[str]:
        applies = {
            "learning_rate": not self.searches,
            "schedule": not self.searches,
            "information": self.optimizer in ("natural", "levenberg-marquardt"),
            "variant": self.optimizer == "conjugate-gradient",
            "inner_steps": self.optimizer != "online",
            "patience": self.validation_share is not None,
        }
        idle = [name for name, used in applies.items() if name in self.model_fields_set and not used]
        if not idle:
            return []
        return [f"with optimizer {self.optimizer} and these options, {', '.join(idle)} has no effect."]

    def shape(self, rows: int, inputs: int, classes: int) -> Shape:
        hidden = usual_widths(rows, classes, self.is_plain) if self.widths is None else self.widths
        return Shape((inputs, *hidden), self.activation)

    def usual_shape(self, data: Dataset) -> Shape:
        """The network that all training rows would get, flags for missing values aside."""
        levels = [len(column.categories or ()) for column in data.columns]
        inputs = sum(count if 2 < count <= self.most_flagged_levels else 1 for count in levels)
        return self.shape(data.test_start or len(data.inputs), inputs, len(data.classes or ()))

    def check(self, data: Dataset) -> None:
        super().check(data)
        if self.widths != ():
            check_size(self.usual_shape(data), self.optimizer, self.information)


# The keys that only the networks of a model use.
_NETWORK_KEYS = (
    "criterion",
    *(key for key in NetworkOptions.model_fields if key not in (*DecisionOptions.model_fields, "scaling", "precision")),
)


class NldaOptions(NetworkOptions):
    criterion: Criterion = "J3"
    optimizer: Optimizer = "lbfgs"
    parts: Annotated[list[PartName], BeforeValidator(listed), Field(min_length=1), AS_IT_IS] | None = None

    @model_validator(mode="after")
    def _blend_has_hidden_layer(self) -> Self:
        if self.is_blend and self.widths == ():
            raise ValueError("hidden: [] is Fisher's discriminant, which is no part of a blend. Remove parts")
        return self

    @property
    def _key_of_own_network(self) -> str | None:
        """The key, if any, that asks for another network than the default's. The other keys adjust the default.

        This goes by values, never by whether a key was written, so that a spec and Python agree.
        """
        asks = {
            "penalty": self.penalty == 0,
            "optimizer": self.fixed_penalty == 0,  # the thesis's optimisers, which have no penalty
            "hidden": self.widths is not None,
            "members": self.members is not None,
            "validation_share": self.validation_share is not None,
        }
        return next((key for key, is_asked in asks.items() if is_asked), None)

    @property
    def chosen_parts(self) -> set[str]:
        return set(self.parts or (["network"] if self._key_of_own_network else PARTS))

    @property
    def leaves_training_open(self) -> bool:
        """Whether no key says how the networks are to be trained, so that the recipe may choose another optimiser."""
        rules = (self.fixed_penalty, self.epochs, self.inner_steps, self.tolerance, self.target_value)
        return self.optimizer == "lbfgs" and self.criterion == "J3" and all(rule is None for rule in rules)

    def encoded_precision(self, rows: int) -> str:
        """Of a large table only the blend's networks see every row, so their precision is enough."""
        return self.chosen_precision if self.is_blend and rows > BATCHING.least_table else "float64"

    @property
    def is_blend(self) -> bool:
        return self.chosen_parts != {"network"}

    @property
    def is_plain(self) -> bool:
        return super().is_plain and not self.is_blend

    @property
    def chosen_precision(self) -> str:
        return self.precision or ("float32" if self.is_blend and self.fixed_penalty != 0 else "float64")

    @property
    def miniature(self) -> dict[str, Any]:
        parts = tuple(sorted(self.chosen_parts))
        return super().miniature | {"parts": parts, "precision": self.chosen_precision}

    @property
    def notices(self) -> list[str]:
        if self.parts is None and self.widths != () and self._key_of_own_network not in (None, "penalty"):
            alone = (
                f"{self._key_of_own_network} asks for a network of your own, so the model is that network alone. "
                "Give parts to keep the default's other parts, or parts: [network] to confirm it."
            )
            return [alone, *super().notices]
        unused = ("members", "validation_share") if "network" in self.chosen_parts else _NETWORK_KEYS
        idle = [name for name in unused if name in self.model_fields_set] if self.is_blend else []
        return [f"with these parts, {', '.join(idle)} has no effect."] if idle else super().notices

    def shape(self, rows: int, inputs: int, classes: int) -> Shape:
        if self.is_blend and self.widths is None and self.criterion == "J3":
            return Shape((inputs, *blend_widths(rows, classes)), self.activation)
        return super().shape(rows, inputs, classes)

    def check(self, data: Dataset) -> None:
        super().check(data)
        if not data.outcome.has_classes:
            given = {
                "hidden: []": self.widths == (),
                "members": self.members,
                "validation_share": self.validation_share,
            }
            for key in filter(given.get, given):
                raise InputError(f"{key} is for classes, and the target is {data.outcome.noun}. Remove it.")
        if self.widths == () or (self.is_blend and self.criterion == "J3"):
            return  # a trace needs no unit for each class, and the blend fits an output of its own
        classes, shape = len(data.classes or ()), self.usual_shape(data)
        if shape.widths[-1] < classes - 1:
            raise InputError(
                f"{classes} classes need at least {classes - 1} units in the last hidden layer, and it has "
                f"{shape.widths[-1]}. Raise hidden."
            )
        takes_plain_steps = self.optimizer in ("gradient", "natural") and not self.searches
        if self.criterion == "J2" and classes > 2 and not (takes_plain_steps and (self.inner_steps or 1) == 1):
            raise InputError(
                "with more than two classes, J2 admits only plain steps: its weights Λ change with every step, so "
                "there is no one function to search along. Use optimizer gradient or natural, without line_search "
                "or inner_steps, or use criterion J1 or J3."
            )


class MlpOptions(NetworkOptions):
    targets: Literal["one-hot", "webb-lowe"] = "one-hot"
    optimizer: Literal[Optimizer, "online", "levenberg-marquardt"] = "lbfgs"

    def check(self, data: Dataset) -> None:
        super().check(data)
        if self.widths == ():
            raise InputError("a perceptron needs a hidden layer. Give hidden a width, or use kind fisher.")


def check_size(shape: Shape, optimizer: str, information: str) -> None:
    """Refuse a network whose weights, or whose optimiser's matrices, would not fit in memory."""
    if shape.size > MOST_WEIGHTS:
        raise InputError(f"the network has {shape.size} weights; the limit is {MOST_WEIGHTS}. Lower hidden.")
    if optimizer in ("bfgs", "dfp", "newton") and shape.size > MOST_MATRIX_WEIGHTS:
        raise InputError(
            f"{optimizer} holds a matrix of all {shape.size} weights by all, and the limit is "
            f"{MOST_MATRIX_WEIGHTS}. Use optimizer lbfgs, or lower hidden."
        )
    if optimizer in ("natural", "levenberg-marquardt"):
        largest_layer = max(layer.size for layer in shape.layers(np.empty(shape.size)))
        pairable = max(shape.widths) <= MOST_PAIRED_UNITS
        fits = {
            "full": pairable and shape.size <= MOST_MATRIX_WEIGHTS,
            "layer": pairable and largest_layer <= MOST_MATRIX_WEIGHTS,
            "kronecker": pairable,
            "diagonal": True,
        }
        if not fits[information]:
            cheaper = " or ".join(form for form, fine in fits.items() if fine)
            raise InputError(
                f"a network of {'-'.join(map(str, shape.widths))} units and {shape.size} weights is too large for "
                f"information: {information} (the limits are {MOST_MATRIX_WEIGHTS} weights a matrix and "
                f"{MOST_PAIRED_UNITS} units a layer). Use information: {cheaper}."
            )
