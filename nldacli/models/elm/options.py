"""What can be chosen about an ELM, an OP-ELM or a committee of them."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from nldacli.models.options import DecisionOptions

NeuronType = Literal["linear", "logistic", "gaussian"]

PRESET_TYPES = {"default": ("linear", "logistic"), "paper": ("logistic",), "toolbox": ("logistic",)}
# These two draw weights and biases from U[−limit, limit]. The toolbox has tanh and 5, which is logistic and 10.
UNIFORM_LIMITS = {"paper": 5.0, "toolbox": 10.0}
MOST_NEURONS = 5000  # the Gram matrix and its factor take 200 MB each at this size
MOST_MEMBERS = 500


class ElmOptions(DecisionOptions):
    """One network that keeps all its neurons."""

    prunes: ClassVar[bool] = False

    neurons: int = Field(default=100, ge=1, le=MOST_NEURONS)
    preset: Literal["default", "paper", "toolbox"] = "default"
    neuron_types: list[NeuronType] | None = Field(default=None, min_length=1)  # None: those of the preset

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(self.neuron_types or PRESET_TYPES[self.preset])

    @property
    def miniature(self) -> dict[str, Any]:
        return {"neurons": 4}


class PrunedOptions(ElmOptions):
    prunes: ClassVar[bool] = True


class CommitteeOptions(PrunedOptions):
    members: int = Field(default=20, ge=1, le=MOST_MEMBERS)
    tune: bool = True  # in regression with the default preset: also use networks whose hidden weights are tuned

    @property
    def adds_tuned_networks(self) -> bool:
        return self.tune and self.preset == "default" and "logistic" in self.types
