"""The table of tests of inputs. A new test is one file in this folder and one line here."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal


@dataclass(frozen=True)
class Method:
    """One test of inputs.

    Attributes
    ----------
    test
        "module:class", under selection/, for a class that takes a Problem and follows `elimination.Test`. It is
        imported only when it is used, since reading a spec needs only the names.
        None for a test that only stored results name.
    statistic
        The heading of its statistic.
    family
        The models that it can test, as in `Kind.selection`. None stands for any model.
    question
        For a test whose first step decides, and that gives each input an effect: what it asks of an input.
        None for one that eliminates step by step.
    found
        The verdict on an input that passes.
    finds_clusters
        Whether near-copies hide each other from it, and are therefore clustered unless the user says otherwise.
    description
        What a paper's method calls it.
    caveat
        What a reader of its p-values must know.
    """

    test: str | None
    statistic: str
    family: Literal["network", "linear"] | None = None
    question: str | None = None
    found: str = "matters"
    finds_clusters: bool = False
    description: str = "a test"
    caveat: str = ""

    @property
    def is_stepwise(self) -> bool:
        return self.question is None

    def load(self) -> Any:
        return resolve_name(f"nldacli.selection.{self.test}")


METHODS = {
    "conditional": Method(
        "methods.conditional:ConditionalTest",
        "z",
        question="Does each input add to the others?",
        finds_clusters=True,
        description="a score test of what it adds to the others, on held-out predictions of the model",
        caveat="Effect: the rise in held-out loss when the input is redrawn given the others",
    ),
    "marginal": Method(
        "methods.marginal:MarginalTest",
        "z",
        question="Is each input, taken alone, related to the target?",
        found="related",
        description="a score test of its own association with the outcome, linear and quadratic",
        caveat="An input that only follows another is found too; selection.inputs=conditional tests what each adds.\n"
        "Effect: the fall in held-out loss from knowing that input alone",
    ),
    "resampling": Method(
        None,
        "t",
        "network",
        description="the rise in held-out loss when it is resampled given the others",
    ),
    "wald": Method(
        "thesis.wald:WaldTest",
        "Wald",
        "network",
        description="Wald's test of its weights",
        caveat="Wald's p-values use the training rows: they rank, and do not test.",
    ),
    "wilks": Method(
        "methods.wilks:WilksTest",
        "F",
        "linear",
        description="the partial F test of Wilks's lambda",
        caveat="Wilks's F tests a linear model of Gaussian classes; otherwise it only ranks.",
    ),
}
