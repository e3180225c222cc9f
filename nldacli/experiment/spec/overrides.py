"""`--set KEY=VALUE`: changing one value of a spec from the command line."""

from typing import Any

from nldacli.errors import InputError, suggest
from nldacli.experiment.spec.document import Document, KeyPath, parse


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
