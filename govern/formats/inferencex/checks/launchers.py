"""A multi-node recipe against the launchers that start it.

Launchers are not evaluated. These checks only ask whether their text has a name, so each is a warning.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from govern.engines import engine_named
from govern.formats.inferencex.origins import origins_of
from govern.formats.inferencex.workers import exported
from govern.formats.reader import Inspection
from govern.model.faults import Fault, point_fault
from govern.model.points import Point
from govern.settings.scenarios import AGENTIC
from govern.yaml.document import dig

_MODEL_PATH = ("model", "path")
_NAME_VARIABLE = "SERVED_MODEL_NAME"
_ASSIGNED_WORD = r"""(?m)\b[A-Z_]+=["']?([\w.-]+)["']?[ \t]*$"""


def misspelt_aliases(inspection: Inspection) -> Iterator[Fault]:
    """A bare `model.path` is an alias, which the launcher must map to a folder."""
    for point, launchers in _with_launchers(inspection):
        alias = str(dig(point.launch.extras, *_MODEL_PATH) or "")
        assigned = _assigned_words(launchers)
        if not alias or alias in assigned or f'"{alias}":' in launchers:
            continue
        alike = [word for word in assigned if _letters_and_digits(word) == _letters_and_digits(alias)]
        if alike:
            message = f"the recipe's model.path is {alias}, and the launcher's alias is {alike[0]}"
            field = ("extras", *_MODEL_PATH)
            yield point_fault(point, field, message, "spell it as the launcher does", soft=True)


def unknown_folders(inspection: Inspection) -> Iterator[Fault]:
    """Where the engine names the model after its folder, the client must ask for a folder that exists."""
    for point, launchers in _with_launchers(inspection):
        asked = point.load.env.get(_NAME_VARIABLE)
        role = point.launch.decoding_role
        if not (asked and role and engine_named(role.engine).serves_folder_name):
            continue
        if "/" in asked or "$" in asked or dig(point.launch.extras, "engine", "served_model_name"):
            continue  # `check/requests.py` judges these.
        paths = (point.launch.model, str(dig(point.launch.extras, *_MODEL_PATH)))
        if asked in map(posixpath.basename, paths) or re.search(rf"/{re.escape(asked)}(?![\w.-])", launchers):
            continue
        message = f"{role.engine} serves the model under its folder's name, and no launcher has {asked}"
        hint = f"set {_NAME_VARIABLE} to the name of the model's folder"
        yield point_fault(point, ("load", "env", _NAME_VARIABLE), message, hint, soft=True)


def simulated_evals(inspection: Inspection) -> Iterator[Fault]:
    """An eval job runs the same recipe, and simulated acceptance makes the model's answers wrong."""
    for point, launchers in _with_launchers(inspection):
        origins = origins_of(point)
        # Where the launcher injects golden lengths, it also decides what an eval job gets.
        if origins.recipe is None or point.scenario != AGENTIC or point.golden:
            continue
        fields, written_roles = origins.fields, origins.recipe.deployment.roles
        role = written_roles.get("decode") or written_roles.get("agg")
        if role is None:
            continue
        stated = engine_named(role.engine).stated_acceptance(role)
        if stated is None or "eval-srt-recipe" in fields or "EVAL_CONFIG_FILE" in exported(fields):
            continue
        field, _ = stated
        may_be_removed = field[2] == "env" and str(field[-1]) in launchers
        if not may_be_removed:
            message = "the recipe itself simulates acceptance, so an eval job would not verify its drafts"
            hint = "leave the length to the launcher, or give the row an eval recipe with EVAL_CONFIG_FILE"
            yield point_fault(point, field, message, hint, soft=True, per_point=False)


def _with_launchers(inspection: Inspection) -> Iterator[tuple[Point, str]]:
    """Each multi-node point that has a recipe and a launcher, with the text of all its launchers."""
    sources = inspection.sources
    for point in inspection.points:
        launchers = [path for path in point.shared if sources.layout.is_launcher(path)]
        if launchers and point.launch.multinode and origins_of(point).recipe:
            yield point, "\n".join(map(sources.text, launchers))


@lru_cache(maxsize=64)
def _assigned_words(launchers: str) -> list[str]:
    return re.findall(_ASSIGNED_WORD, launchers)


def _letters_and_digits(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
