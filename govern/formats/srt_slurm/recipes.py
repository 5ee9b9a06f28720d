"""The variant that a point runs, and where each of its values is written."""

from typing import Any, NamedTuple

from govern.formats.srt_slurm.client import OPTION_NAMES
from govern.formats.srt_slurm.deployment import Deployment
from govern.formats.srt_slurm.variants import Variant
from govern.model.origins import DERIVED, Origin
from govern.yaml.document import Keys, dig, mapping


class Recipe(NamedTuple):
    path: str
    document: Any
    """The whole file."""
    shared_blocks: dict[str, Any]
    """The content of each file that lies underneath it, the lowest first."""
    variant: Variant
    deployment: Deployment

    def keys_of(self, field: Keys) -> Keys | None:
        """Where a variant would write a field of a launch or a load. None where no recipe could."""
        match field:
            case ("extras", *rest):
                return tuple(rest)
            case ("load", "env", *rest):
                return "benchmark", "env", *rest
            case ("load", "options", *rest):
                return "benchmark", *rest
            case ("load", str(name)) if name in OPTION_NAMES:
                return "benchmark", OPTION_NAMES[name]
            case ("roles", str(role), str(part), *rest) if role in self.deployment.role_keys:
                return self._role_keys(role, part, tuple(rest))
        return None

    def written_keys(self, keys: Keys) -> Keys | None:
        """These keys as the variant spells them, down to the text that holds any further ones."""
        written: Any = self.variant.body
        spelled: list[str] = []
        for key in keys:
            if not isinstance(written, dict):
                break
            spellings = [name for name in written if key in (name, name.replace("_", "-"))]
            if not spellings or written[spellings[-1]] is None:
                return None
            spelled.append(spellings[-1])
            written = written[spellings[-1]]
        return tuple(spelled)

    def origin(self, keys: Keys) -> Origin:
        """The layer that sets the variant's value at `keys`, or failing that the variant."""
        written = self.written_keys(keys) or keys
        origin = self._layer_of(written)
        if origin.layer == DERIVED or not isinstance(dig(self.variant.body, *written), list):
            return origin
        # A list is replaced whole, so its items are in the layer that sets it.
        return origin._replace(keys=(*origin.keys, *keys[len(written) :]))

    def _layer_of(self, keys: Keys) -> Origin:
        variant = self.variant
        layers: list[tuple[str, Keys]] = [("recipe", ())]
        if variant.block:
            layers = [(variant.selector, (variant.block,)), ("base", ("base",)), *layers]
        for layer, prefix in layers:
            if _sets(self.document, (*prefix, *keys)):
                return Origin(layer, self.path, self._in_zip_group((*prefix, *keys)))
        for path, block in reversed(self.shared_blocks.items()):
            if _sets(block, keys):
                return Origin("shared block", path, keys)
        return Origin(DERIVED, self.path, layers[0][1])

    def _role_keys(self, role: str, part: str, rest: Keys) -> Keys | None:
        keys = self.deployment.role_keys[role]
        if part in ("args", "config"):
            return *keys.args, *rest
        if part == "env" and rest and dig(self.variant.body, "environment", rest[0]) is not None:
            return "environment", *rest
        if part in ("env", "workers", "gpus", "nodes"):
            return *getattr(keys, part), *rest
        if part == "options":
            return "roles", role, *rest
        return None

    def _in_zip_group(self, keys: Keys) -> Keys:
        """In a zip group a list is an axis, and the variant's value is one of its items."""
        axis = dig(self.document, *keys)
        if self.variant.position is None or keys[0] != self.variant.block or not isinstance(axis, list):
            return keys
        return *keys, min(self.variant.position, len(axis) - 1)


def _sets(document: Any, keys: Keys) -> bool:
    return bool(keys) and keys[-1] in mapping(document, *keys[:-1])
