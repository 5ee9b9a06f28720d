"""Look up the golden acceptance length that simulates a draft model on agentic points."""

from typing import Any

from govern.engines.base import Speculation
from govern.formats.sources import Sources
from govern.model.points import Golden
from govern.yaml.document import Keys, dig, mapping

THINKING_MODE = "thinking_on"


def look_up(sources: Sources, prefix: str, speculation: Speculation) -> Golden | None:
    """None where the repository keeps no golden curves, or the point verifies adaptively."""
    layout = sources.layout
    if speculation.adaptive or not sources.has_folder(layout.golden):
        return None
    method, drafts = speculation.method, speculation.drafts
    if method in ("eagle", "nextn"):
        method = layout.eagle_methods.get(prefix, "mtp")

    stems = _fitting_stems(sources, prefix, speculation._replace(method=method))
    if len(stems) > 1:
        missing = f"several golden curves fit: {', '.join(stems)}"
        return Golden(None, None, drafts, missing, certain=layout.exact_golden)
    path = None
    if stems:
        path = sources.resolve(f"{layout.golden}/{stems[0]}.yaml")
    if path is None:
        return Golden(None, None, drafts, f"{layout.golden} has no curve for {prefix} with {method}")
    if drafts is None:
        return Golden(None, path, None, "the recipe does not state its draft length", certain=False)

    curves = sources.yaml(path).value
    keys = _length_keys(curves, drafts)
    length = None
    if keys:
        length = dig(curves, *keys)
    if length is None:
        return Golden(None, path, drafts, f"{path} has no acceptance length for {drafts} draft tokens")
    if type(length) not in (int, float) or not 1 <= length <= drafts + 1:
        missing = f"{path} gives {length!r} for {drafts} draft tokens, which is impossible"
        return Golden(None, path, drafts, missing)
    return Golden(float(length), path, drafts, keys=keys)


def _length_keys(curves: Any, drafts: int) -> Keys:
    """A file has one model, beside keys that are none."""
    for model in mapping(curves):
        if dig(curves, model, THINKING_MODE):
            return model, THINKING_MODE, str(drafts)
    return ()


def _fitting_stems(sources: Sources, prefix: str, speculation: Speculation) -> list[str]:
    layout = sources.layout
    identities = sources.resolve(f"{layout.golden}/identities.yaml")
    selectors = layout.golden_curves
    if identities:
        curves = mapping(sources.yaml(identities).value)
        selectors = {stem: mapping(curve, "select") for stem, curve in curves.items()}

    facts = _facts(speculation, exact=layout.exact_golden)
    fitting = [stem for stem, selector in selectors.items() if _fits(selector, prefix, facts)]
    by_verifier = [stem for stem in fitting if "verify" in selectors[stem]]
    if fitting or identities:
        return by_verifier or fitting
    return [f"{prefix}_{speculation.method}"]


def _facts(speculation: Speculation, *, exact: bool) -> dict[str, str | None]:
    """What a selector may ask about. None fits only a selector that does not ask."""
    facts = {
        "method": speculation.method,
        "draft_family": "default",
        "draft_sample": speculation.draft_sample,
        "verify": speculation.verify,
    }
    if "gqa" in speculation.draft_model.lower():
        facts["draft_family"] = "gqa"
    if not exact:
        facts["verify"] = speculation.verify or "standard"
        if speculation.draft_sample is None:
            del facts["draft_sample"]
    return facts


def _fits(selector: dict[str, Any], prefix: str, facts: dict[str, str | None]) -> bool:
    prefixes = selector.get("model_prefixes")
    if not isinstance(prefixes, list) or prefix not in prefixes:
        return False
    return all(selector.get(name, value) == value for name, value in facts.items())
