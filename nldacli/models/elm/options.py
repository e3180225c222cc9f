"""What can be chosen about an ELM, an OP-ELM or a committee of them."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from nldacli.models.options import DecisionOptions

NeuronType = Literal["linear", "logistic", "gaussian"]

MOST_NEURONS = 5000  # the Gram matrix and its factor take 200 MB each at this size
MOST_MEMBERS = 500


class ElmOptions(DecisionOptions):
    """One network that keeps all its neurons."""

    prunes: ClassVar[bool] = False

    neurons: int = Field(default=100, ge=1, le=MOST_NEURONS)
    preset: Literal["default", "paper"] = "default"
    neuron_types: list[NeuronType] | None = Field(default=None, min_length=1)  # None: those of the preset

    @property
    def miniature(self) -> dict[str, Any]:
        return {"neurons": 4}


class PrunedOptions(ElmOptions):
    prunes: ClassVar[bool] = True


class CommitteeOptions(PrunedOptions):
    members: int = Field(default=20, ge=1, le=MOST_MEMBERS)
