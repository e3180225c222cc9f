"""Reading a spec's YAML, and changing it by `--set`. Every value stays as typed, and every key remembers its line.

A usual YAML loader would turn a column called `no` into false and `010` into 8, and would leave `1e-3` as text. Here
each option converts its own text.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from nldacli.errors import InputError

MOST_BYTES = 2**20
MOST_NODES = 100_000
MOST_DEPTH = 30

KeyPath = tuple[str | int, ...]


class Quoted(str):
    """Text that stood in quotes, and so is never taken for a number or a boolean."""


@dataclass
class Document:
    label: str
    content: Any = None
    origins: dict[KeyPath, str] = field(default_factory=dict)

    def origin(self, place: KeyPath) -> str:
        """The file and line of this key or, if it has none, of the nearest key around it."""
        known = (self.origins.get(place[:length]) for length in range(len(place), 0, -1))
        return next(filter(None, known), self.label)

    def error(self, place: KeyPath, message: str) -> InputError:
        return InputError(f"{self.origin(place)}: {message}")


def parse(text: bytes | str, label: str) -> Document:
    if len(text) > MOST_BYTES:
        raise InputError(f"{label} is larger than {MOST_BYTES // 2**20} MB, the limit for a spec.")
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "Indent with spaces, and put text that holds punctuation in single quotes."
        if "\u00a0".encode() in (text.encode(errors="replace") if isinstance(text, str) else text):
            advice = "It holds no-break spaces, as text copied from a page often does. Replace them with plain ones."
        raise InputError(f"{label}{line}: this is not valid YAML: {error.problem}. {advice}") from None
    except yaml.YAMLError:
        raise InputError(f"{label} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except RecursionError:
        raise InputError(f"{label} is nested more deeply than the limit of {MOST_DEPTH} levels.") from None
    document = Document(label)
    document.content = None if root is None else _Builder(document).build(root, ())
    return document


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document, self._nodes = document, 0

    def build(self, node: yaml.Node, place: KeyPath, depth: int = 0) -> Any:
        self._nodes += 1
        if self._nodes > MOST_NODES:
            raise InputError(f"{self._document.label} expands to more than {MOST_NODES} values, the limit for a spec.")
        if depth > MOST_DEPTH:
            raise InputError(f"{self._line(node)}: nested more deeply than the limit of {MOST_DEPTH} levels.")
        if isinstance(node, yaml.ScalarNode):
            if node.style:
                return Quoted(node.value)
            return None if node.value in ("", "~", "null") else node.value
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth + 1)
        self._document.origins.update({(*place, index): self._line(item) for index, item in enumerate(node.value)})
        return [self.build(item, (*place, index), depth + 1) for index, item in enumerate(node.value)]

    def _mapping(self, node: yaml.Node, place: KeyPath, depth: int) -> dict[str, Any]:
        pairs: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self._line(key)}: a key must be a name, not a list or a mapping.")
            if key.value in pairs:
                first = pairs[key.value][0].start_mark.line + 1
                raise InputError(f"{self._line(key)}: the key '{key.value}' is repeated from line {first}. Keep one.")
            pairs[key.value] = key, value
        mapping: dict[str, Any] = {}
        if "<<" in pairs:
            key, merged = pairs.pop("<<")
            for source in reversed(merged.value) if isinstance(merged, yaml.SequenceNode) else [merged]:
                if not isinstance(source, yaml.MappingNode):
                    raise InputError(f"{self._line(key)}: only a mapping can be merged with <<.")
                mapping |= self.build(source, place, depth)
        for name, (key, value) in pairs.items():
            self._document.origins[(*place, name)] = self._line(key)
            mapping[name] = self.build(value, (*place, name), depth)
        return mapping

    def _line(self, node: yaml.Node) -> str:
        return f"{self._document.label}, line {node.start_mark.line + 1}"


def typed(value: Any) -> Any:
    """Convert text to numbers and booleans, for the options of a scikit-learn model, whose types are unknown."""
    if isinstance(value, dict):
        return {typed(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, str) or isinstance(value, Quoted):
        return str(value) if isinstance(value, str) else value
    for number in (int, float):
        try:
            return number(value)
        except ValueError:
            pass
    return None if value == "None" else {"true": True, "false": False}.get(value.lower(), value)
