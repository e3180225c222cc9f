"""A model's `grid` gives one model for each combination of its values. A key "a,b" takes pairs of values.

A key `params.NAME` varies one of an estimator's parameters.
"""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from nldacli.experiment.spec.document import Document, KeyPath

MOST_MODELS = 2000
_PARAMS = "params."


def expand(
    document: Document, place: KeyPath, grid: Any, entry: dict[str, Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each combination, the suffix of its name and its options. `entry` has the options set outside the grid."""
    if not isinstance(grid, dict):
        raise document.error(place, "grid must map options to lists of values, as in criterion: [J1, J3].")
    params = entry["params"] if isinstance(entry.get("params"), dict) else {}
    axes, taken = [], {*entry, *(_PARAMS + name for name in params)}
    for key, values in grid.items():
        names = [name.strip() for name in key.split(",")]
        if key == "params" and isinstance(values, dict):
            raise document.error((*place, key), "a grid names each parameter, as in params.max_depth: [3, 6].")
        for name in names:
            if name in taken or name == "name":
                raise document.error((*place, key), f"'{name}' is set twice, or cannot vary. Remove it from one place.")
            taken = taken | {name}
            document.origins[(*place[:-1], name)] = document.origin((*place, key))
        if not isinstance(values, list) or not values:
            raise document.error((*place, key), f"in a grid, '{key}' takes a list of values, in square brackets.")
        rows = values if len(names) > 1 else [[value] for value in values]
        if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
            raise document.error((*place, key), f"each value of '{key}' must be a list of {len(names)} values.")
        axes.append([dict(zip(names, row, strict=True)) for row in rows])
    if (size := math.prod(map(len, axes))) > MOST_MODELS:
        raise document.error(place, f"the grid has {size} points; the limit is {MOST_MODELS} models. Shorten it.")
    for point in product(*axes):
        options = {name: value for part in point for name, value in part.items()}
        yield "".join(f"-{_label(name.removeprefix(_PARAMS), value)}" for name, value in options.items()), options


def with_point(entry: dict[str, Any], point: dict[str, Any]) -> dict[str, Any]:
    """A model's options at one point of its grid."""
    values = entry | {name: value for name, value in point.items() if not name.startswith(_PARAMS)}
    params = {name.removeprefix(_PARAMS): value for name, value in point.items() if name.startswith(_PARAMS)}
    given = values.get("params") or {}
    return values | {"params": given | params} if params and isinstance(given, dict) else values


def _label(name: str, value: Any) -> str:
    """A word such as J1 stands alone. A number or a boolean follows its option's name, as in epochs=20."""
    text = _text(value)
    is_word = text[:1].isalpha() and text.lower() not in ("true", "false", "yes", "no", "auto", "none")
    return re.sub(r"[^\w.+=-]+", "_", text if is_word else f"{name}={text}")


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "-".join(f"{key}={_text(item)}" for key, item in value.items())
    return "x".join(map(_text, value)) if isinstance(value, list) else str(value)
