"""Reading a spec's YAML, and changing it by `--set`. Every value stays as typed, and every key remembers its line.

A usual YAML loader would turn a column called `no` into false and `010` into 8, and would leave `1e-3` as text. Here
each option converts its own text.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from nldacli.errors import InputError, suggest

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


def apply_setting(document: Document, setting: str) -> None:
    """KEY is a dotted path. After `models` comes a model's name, its position from 0, or `*` for all."""
    label = f"--set {setting}"
    key, equals, text = setting.partition("=")
    steps = key.strip().split(".")
    if not equals or not all(steps):
        raise InputError(f"{label}: write KEY=VALUE, as in evaluation.repeats=3 or models.net.hidden=[5].")
    if steps[0] == "models" and len(steps) > 1:
        indices, steps = _matching_models(document.content.get("models"), steps[1:], label)
        for index in indices:
            for option in {steps[0], ".".join(steps)}:
                _remove_from_grid(document.content["models"][index], option, label)
            put(document, ("models", index, *steps), parse(text, label).content, label)
    else:
        put(document, tuple(steps), parse(text, label).content, label)


def put(document: Document, place: KeyPath, value: Any, label: str) -> None:
    holder: Any = document.content
    for length, step in enumerate(place[:-1], 1):
        if isinstance(holder, dict) and holder.get(step) is None:
            holder[step], document.origins[place[:length]] = {}, label
        holder = holder[step]
        if not isinstance(holder, list if isinstance(place[length], int) else dict):
            raise InputError(f"{label}: '{step}' has no keys to set. Give its whole value.")
    holder[place[-1]] = value
    document.origins = {known: origin for known, origin in document.origins.items() if known[: len(place)] != place}
    document.origins[place] = label


def _matching_models(models: Any, steps: list[str], label: str) -> tuple[list[int], list[str]]:
    if not isinstance(models, list) or not all(isinstance(model, dict) for model in models):
        raise InputError(f"{label}: the spec's models must be a list of mappings.")
    names = [str(model.get("name") or model.get("kind") or "nlda") for model in models]
    for length in range(len(steps) - 1, 0, -1):  # a name can hold dots
        name = ".".join(steps[:length])
        matches = [index for index, known in enumerate(names) if name in (known, "*")]
        if not matches and name.isdecimal() and int(name) < len(models):
            matches = [int(name)]
        if matches:
            return matches, steps[length:]
    if len(steps) == 1:
        raise InputError(f"{label}: name a model and an option, as in models.{names[0]}.hidden=[5].")
    raise InputError(f"{label}: there is no model '{steps[0]}'. {suggest(steps[0], names)}")


def _remove_from_grid(model: dict[str, Any], option: str, label: str) -> None:
    grid = model.get("grid")
    if isinstance(grid, dict):
        grid.pop(option, None)
        if paired := [key for key in grid if option in (part.strip() for part in key.split(","))]:
            raise InputError(f"{label}: '{option}' is paired in the grid, as '{paired[0]}'. Change it in the spec.")
