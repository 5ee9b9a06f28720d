"""Where a point's values are written: in its row, its block or its config, or in a layer of its recipe."""

from collections.abc import Callable
from typing import Any

from govern.formats import scripted
from govern.formats.configs import WrittenConfig
from govern.formats.inferencex.binding import Installation, identity_values, repeated_keys
from govern.formats.inferencex.names import experiment_name
from govern.formats.inferencex.rows import Row
from govern.formats.inferencex.runners import Runner
from govern.formats.inferencex.workers import ROLES, additional_settings, stated_gpus
from govern.formats.script_runs import ScriptRun
from govern.formats.srt_slurm.recipes import Recipe
from govern.model.launch import InputFile
from govern.model.origins import DEFAULT, DERIVED, Origin, Origins
from govern.model.points import Golden, Point
from govern.settings.load import FILE
from govern.yaml.document import Keys, dig, mapping

_DERIVED_FIELDS = ("scenario", "max-model-len", "total-cpu-dram-gb", "node-count")
_OTHER_SPELLINGS = {
    "conc": ("conc-list", "conc-start"),
    "kv-offloading": ("offloading",),
    "prefill": ("worker",),
    "decode": ("worker",),
}
_SETTINGS_OF_LOAD = {"dataset": "datasets", "client_args": "args"}


class RowOrigins(Origins):
    """Also keeps what the points of one row and variant were made from, for the reader's own use."""

    def __init__(
        self, config: WrittenConfig, row: Row, fields: dict[str, Any], runner: Runner, recipe: Recipe | None
    ) -> None:
        super().__init__(config.path, config.key)
        self.entry = config.entry
        self.row = row
        self.fields = fields
        """Those of a job, less its concurrency and its name."""
        self.runner = runner
        self.recipe = recipe
        self.golden: Golden | None = None
        self.run: ScriptRun | None = None
        self.files_as_text: Callable[[], tuple[InputFile, ...]] = tuple
        """The launch's files as fingerprint scheme 1 found them."""
        self.runner_list = ""
        self.injected: set[Keys] = set()
        """The fields that the launcher sets, whatever the recipe says."""
        self.stated_in_settings: set[str] = set()
        """The fields of `[sweep.agentic]` that govern.toml sets."""
        self.installations: list[Installation] = []
        self.speculates = row.fields["spec-decoding"] != "none"
        """What the client is told. On a single node the recipe decides it, and elsewhere the label."""
        if recipe:
            self.documents = (recipe.path,)

    def job(self, conc: int) -> dict[str, Any]:
        """The fields of a sweep-matrix job."""
        return self.fields | {"conc": conc, "exp-name": experiment_name(self.row.scenario, self.fields, conc)}

    def name(self, field: Keys) -> Keys | None:
        match field:
            case ("labels", "stated", *rest):
                return tuple(rest)
            case ("load", "conc"):
                return ("conc",)
            case ("load", str(name)) if _SETTINGS_OF_LOAD.get(name) in self.stated_in_settings:
                return "sweep", "agentic", _SETTINGS_OF_LOAD[name]
            case ("acceptance",) if self.golden:
                return ("golden-acceptance",)
            case ("roles", role, "memory"):
                return role, "memory-mib"
            case ("extras", "fabric", *rest):
                return "fabric", *rest
        if self.run and not self.recipe:
            return scripted.name_of(self.run, field)
        keys = self._stated_recipe_keys(field)
        if keys is None:
            return None
        return "recipe", *keys

    def origin(self, field: Keys) -> Origin:
        match field:
            case ("labels", "stated", *rest):
                return self._in_master(tuple(rest))
            case ("load", "conc"):
                return self._in_master(("conc",))
            case ("load", str(name)) if name in _SETTINGS_OF_LOAD:
                return Origin("settings", FILE, ())
            case ("image" | "model" as name,):
                return self._in_master((name,))
            case ("acceptance",) if self.golden and self.golden.path:
                return Origin("golden curve", self.golden.path, self.golden.keys)
            case ("roles", _, "memory") | ("extras", "fabric", *_):
                cluster = next(iter(self.runner.fabrics), "")
                return Origin(DERIVED, self.runner_list, ("clusters", cluster))
            case ("env", str(name)):
                return self._of_setting(name)
        if self.run and not self.recipe:
            return scripted.origin_of(self.run, field) or self.at_row()
        keys = self.recipe and self.recipe.keys_of(field)
        if self.recipe and keys:
            return self.recipe.origin(keys)
        return self.at_row()

    def at_row(self, *keys: str) -> Origin:
        return Origin("row", self.master, (self.config, *self.row.keys, *keys))

    def _stated_recipe_keys(self, field: Keys) -> Keys | None:
        """None where the recipe does not say the value, or only repeats the row."""
        recipe = self.recipe
        keys = recipe and recipe.keys_of(field)
        if not (recipe and keys) or field in self.injected or recipe.written_keys(keys) is None:
            return None
        body = recipe.variant.body
        if keys[0] in ("model", "identity"):
            bound = identity_values(self.fields, mapping(body, "identity"))
            if keys in repeated_keys(body, bound):
                return None
        is_size = field[0] == "roles" and field[2] in ("workers", "gpus")
        if is_size and stated_gpus(self.row.workers.get(str(field[1]), {})):
            return None
        return keys

    def _of_setting(self, name: str) -> Origin:
        for role in reversed(ROLES):
            if name in additional_settings(self.fields.get(role, {})):
                return self._in_master((role, "additional-settings", name))
        return self.at_row()

    def _in_master(self, keys: Keys) -> Origin:
        row = self.row
        for layer, prefix in (("row", row.keys), ("block", row.block_keys), ("config", ())):
            own = _written_keys(dig(self.entry, *prefix), keys)
            if own:
                return Origin(layer, self.master, (self.config, *prefix, *own))
        if keys[0] in _DERIVED_FIELDS:
            return self.at_row()._replace(layer=DERIVED)
        return self.at_row()._replace(layer=DEFAULT)


def origins_of(point: Point) -> RowOrigins:
    assert isinstance(point.origins, RowOrigins)
    return point.origins


def _written_keys(level: dict[str, Any], keys: Keys) -> Keys:
    """Where a row, a block or a config writes a job's field. Empty where it does not."""
    names = (str(keys[0]), *_OTHER_SPELLINGS.get(str(keys[0]), ()))
    first = next((name for name in names if level.get(name) is not None), None)
    if first is None or (first == "worker" and keys[:2] == ("decode", "num-worker")):
        return ()
    own: Keys = (first,)
    for key in keys[1:]:
        written = dig(level, *own)
        if own[-1] == "additional-settings" and isinstance(written, list):
            positions = [at for at, setting in enumerate(written) if setting.partition("=")[0] == key]
            return (*own, *positions[-1:])
        if not isinstance(written, dict):
            break
        if written.get(key) is None:
            return ()
        own += (key,)
    return own
