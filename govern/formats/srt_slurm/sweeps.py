"""A recipe's `sweep`: one variant for each combination of its lists, with `{name}` filled in."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from govern.formats.fields import Field
from govern.formats.srt_slurm.variants import Variant
from govern.support import limits
from govern.yaml.document import without


def swept(variant: Variant) -> Iterator[tuple[str, Variant]]:
    """Each combination, with words for it. A variant with no sweep is its own only one."""
    sweep = Field(variant.body)["sweep"]
    axes = {name: [item.value for item in sweep[name].one_or_more()] for name in sorted(sweep.mapping())}
    if not axes:
        yield "", variant
        return
    if math.prod(map(len, axes.values())) > limits.VARIANTS_PER_RECIPE:
        raise sweep.malformed(f"has more variants than the limit of {limits.VARIANTS_PER_RECIPE:,}")
    template = without(variant.body, ("sweep",))
    for combination in product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        words = ",".join(f"{name}={_text(value)}" for name, value in chosen.items())
        yield words, variant._replace(body=_filled(template, chosen))


def _filled(value: Any, chosen: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, chosen) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, chosen) for item in value]
    if not isinstance(value, str):
        return value
    for name, choice in chosen.items():
        if isinstance(choice, list) and value == f"{{{name}}}":
            return choice
        value = value.replace(f"{{{name}}}", _text(choice))
    return value


def _text(choice: Any) -> str:
    if isinstance(choice, list):
        return ",".join(map(str, choice))
    return str(choice)
