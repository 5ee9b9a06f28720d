"""Look up the golden acceptance length that simulates a draft model on agentic points."""

import math
from typing import Any, NamedTuple

from govern.model.engines import Speculation
from govern.model.sources import Sources
from govern.yaml.document import dig, mapping

THINKING_MODE = "thinking_on"


class Golden(NamedTuple):
    length: float | None
    path: str | None
    """The curve's file."""
    drafts: int | None
    missing: str = ""
    """Why there is no length."""
    certain: bool = True
    """False where govern could not tell which curve applies."""


def look_up(sources: Sources, prefix: str, speculation: Speculation) -> Golden | None:
    """None where the repository keeps no golden curves, or the point verifies adaptively."""
    folder = sources.layout.golden
    if speculation.adaptive or not sources.has_folder(folder):
        return None
    method, drafts = speculation.method, speculation.drafts
    if method in ("eagle", "nextn"):
        method = sources.layout.eagle_methods.get(prefix, "mtp")
    stems = _stems(sources, prefix, method, speculation)
    if len(stems) > 1:
        return Golden(None, None, drafts, f"several golden curves fit: {', '.join(stems)}", certain=False)
    path = sources.resolve(f"{folder}/{stems[0]}.yaml") if stems else None
    if path is None:
        return Golden(None, None, drafts, f"{folder} has no curve for {prefix} with {method}")
    if drafts is None:
        return Golden(None, path, None, "the recipe does not state its draft length", certain=False)
    curves = [dig(model, THINKING_MODE) for model in mapping(sources.yaml(path).value).values()]
    length = next((dig(curve, str(drafts)) for curve in curves if curve), None)
    if length is None:
        return Golden(None, path, drafts, f"{path} has no acceptance length for {drafts} draft tokens")
    if type(length) not in (int, float) or not (1 <= length <= drafts + 1 and math.isfinite(length)):
        return Golden(
            None, path, drafts, f"{path} gives {length!r} for {drafts} draft tokens, which is impossible"
        )
    return Golden(float(length), path, drafts)


def _stems(sources: Sources, prefix: str, method: str, speculation: Speculation) -> list[str]:
    identities = sources.resolve(f"{sources.layout.golden}/identities.yaml")
    if identities:
        selectors = {
            stem: mapping(curve, "select") for stem, curve in mapping(sources.yaml(identities).value).items()
        }
    else:
        selectors = sources.layout.golden_curves
    facts = {
        "method": method,
        "draft_family": "gqa" if "gqa" in speculation.draft_model.lower() else "default",
        "draft_sample": speculation.draft_sample,
        "verify": speculation.verify,
    }
    fitting = [stem for stem, selector in selectors.items() if _fits(selector, prefix, facts)]
    by_verifier = [stem for stem in fitting if "verify" in selectors[stem]]
    return by_verifier or fitting or ([] if identities else [f"{prefix}_{method}"])


def _fits(selector: dict[str, Any], prefix: str, facts: dict[str, str | None]) -> bool:
    prefixes = selector.get("model_prefixes")
    return (
        isinstance(prefixes, list)
        and prefix in prefixes
        and all(value is None or selector.get(name, value) == value for name, value in facts.items())
    )
