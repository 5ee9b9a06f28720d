"""Find the launch script that a row runs, by the rules in `layout.scripts`."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from govern.formats.inferencex.rows import Row
from govern.model.launch import gpu_family
from govern.settings.layout import Layout

_FIELD = re.compile(r"\{(?P<name>[\w-]+)(?:=(?P<wanted>[^?{}]*)\?(?P<text>[^{}]*))?\}")


def script_candidates(layout: Layout, row: Row, launcher: str, *, has_recipe: bool) -> list[str]:
    """The paths that a launcher tries, in order. Empty where no rule applies."""
    for rule in layout.scripts:
        if _applies(rule, row, launcher, has_recipe):
            fields = {
                **row.fields,
                "gpu": gpu_family(launcher),
                "launcher": launcher,
                "scenario": row.scenario,
            }
            templates, names = _templates_of(rule, layout)
            values = tuple((name, str(fields.get(name, ""))) for name in names)
            return _filled(templates, values, layout.root)
    return []


def script_patterns(layout: Layout, known: dict[str, str]) -> list[str]:
    """Patterns for every launch script that a config might run, of which only these fields are known."""

    def replace(found: re.Match[str]) -> str:
        if found["wanted"] is None:
            return known.get(found["name"], "*")
        return "*"

    patterns = []
    for rule in layout.scripts:
        templates, _ = _templates_of(rule, layout)
        patterns += [layout.path(_FIELD.sub(replace, template)) for template in templates]
    return list(dict.fromkeys(patterns))


def _applies(rule: dict[str, Any], row: Row, launcher: str, has_recipe: bool) -> bool:
    if rule.get("multinode", row.multinode) != row.multinode:
        return False
    if has_recipe and not rule.get("with-recipe"):
        return False
    fits_launcher = _any_match(launcher, rule.get("launchers"))
    return fits_launcher and _any_match(row.fields["framework"], rule.get("frameworks"))


def _any_match(name: str, patterns: list[str] | None) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def _templates_of(rule: dict[str, Any], layout: Layout) -> tuple[tuple[str, ...], set[str]]:
    folders = tuple(layout.script_folders or ["."])
    return _templates(tuple(rule["paths"]), folders, tuple(layout.script_suffixes))


@cache
def _templates(
    paths: tuple[str, ...], folders: tuple[str, ...], suffixes: tuple[str, ...]
) -> tuple[tuple[str, ...], set[str]]:
    """Each path in each folder with each suffix, and the fields that they name."""
    templates = []
    for folder in folders:
        for path in paths:
            for suffix in suffixes:
                templates.append(path.replace("{folder}", folder).replace(".sh", f"{suffix}.sh"))
    names: set[str] = set()
    for template in templates:
        names.update(found["name"] for found in _FIELD.finditer(template))
    return tuple(dict.fromkeys(templates)), names


@cache
def _filled(templates: tuple[str, ...], values: tuple[tuple[str, str], ...], root: str) -> list[str]:
    """`{field}` gives the field's value, and `{field=value?text}` the text if it has that value."""

    def replace(found: re.Match[str]) -> str:
        value = dict(values)[found["name"]]
        if found["wanted"] is None:
            return value
        if value == found["wanted"]:
            return found["text"]
        return ""

    return [posixpath.normpath(posixpath.join(root, _FIELD.sub(replace, template))) for template in templates]
