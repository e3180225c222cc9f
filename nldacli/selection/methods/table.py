"""The table of tests of inputs. A new test is one file in this folder and one line here."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal


@dataclass(frozen=True)
class Method:
    test: str  # "file:class". It is imported when it is used, since reading a spec needs only the names
    statistic: str  # the heading of its statistic
    family: Literal["network", "linear"]  # the models that it can test, as in `Kind.selection`

    def load(self) -> Any:
        """A class that follows `elimination.Test`."""
        return resolve_name(f"{__package__}.{self.test}")


METHODS = {
    "resampling": Method("resampling:ResamplingTest", "t", "network"),
    "wald": Method("wald:WaldTest", "Wald", "network"),
    "wilks": Method("wilks:WilksTest", "F", "linear"),
}
