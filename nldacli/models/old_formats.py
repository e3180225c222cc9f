"""Models of formats 1 and 2 become today's here, as they are opened. Nothing else knows that they existed."""

from dataclasses import replace
from typing import Any

from nldacli.models.predictor import Predictor
from nldacli.models.steps import PriorShift


def current_fields(layout: dict[str, Any]) -> dict[str, Any]:
    """The fields of one part of a model file's layout. In formats 1 and 2, the decision holds the priors."""
    fields = {key: item for key, item in layout.items() if key != "part"}
    if layout["part"] == "predictor" and "prior_ratios" in (fields.get("decision") or {}):
        decision = dict(fields["decision"])
        fields["steps"] = [{"part": "prior-shift", "ratios": decision.pop("prior_ratios")}]
        fields["decision"] = decision
    if layout["part"] == "training-rows" and fields.pop("repeated_share", 0) > 0.01:
        fields["hashes"] = None  # rows coincide by chance in such a table
    return fields


def current_predictor(pickled: Predictor) -> Predictor:
    """A predictor that was pickled with format 1, whose decision holds the priors."""
    if pickled.decision is None:
        return pickled
    shift = PriorShift(vars(pickled.decision)["prior_ratios"])
    return replace(pickled, decision=replace(pickled.decision), steps=(shift,))
