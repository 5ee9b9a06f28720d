"""The rule on settings that the policy bans."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from govern.changes.origins import recipe_place
from govern.check.findings import Fault
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model import engines
from govern.model.points import Point
from govern.model.rows import exported
from govern.model.sources import Sources
from govern.shell.reach import is_shell
from govern.yaml.document import Keys, mapping

_OFF = ["", "0", "false", "no", "none", "off"]


class _Setting(NamedTuple):
    name: str
    value: Any
    path: str
    at: Keys | int


@rule("forbidden-setting", "error")
def forbidden_setting(review: Review) -> Iterator[Fault]:
    """A setting that `policy.forbidden` bans is in effect, inherited or not.

    govern looks at the bound variant's engine arguments (inside JSON too) and environment, the row's
    `additional-settings`, and the flags and variables of the launch script. A setting that is switched off
    (`0`, `false`, `none`), or that the variant deletes, is not in effect.

    ```toml
    [[policy.forbidden]]
    names = ["stream-interval"]
    above = 60
    scenarios = ["agentic-coding"]
    reason = "a longer interval distorts the client's latencies"
    ```
    """
    return review.introduced(_banned) if review.policy["forbidden"] else iter(())


def _banned(scope: Scope) -> Iterator[Fault]:
    bans = scope.review.policy["forbidden"]
    names = {_normal(name) for ban in bans for name in ban["names"]}
    in_script = cache(lambda path: list(_script_settings(scope, path, names)))
    for point in scope.points:
        settings = [(setting, True) for setting in _settings(scope, point, names)]
        for path, _ in point.scripts:
            settings += [(setting, path in point.launch_scripts) for setting in in_script(path)]
        for (name, value, path, at), own in settings:
            for ban in bans:
                # A helper script may serve several scenarios, and branch on which one it is in.
                applies = own and point.scenario in ban["scenarios"] if "scenarios" in ban else True
                if applies and _normal(name) in map(_normal, ban["names"]) and _breaks(ban, value):
                    shown = "set" if isinstance(value, dict | list | bool) else f"{value!s:.60}"
                    message = f"{name} is {shown}, but {ban.get('reason', 'the policy bans it')}"
                    hint = (
                        f"keep it at {ban['above']} or below"
                        if "above" in ban
                        else "remove it, or add a waiver"
                    )
                    yield Fault(
                        path,
                        at,
                        message,
                        hint,
                        point.config,
                        point,
                        (name, str(value)),
                        soft=ban.get("warn", False),
                    )


def _breaks(ban: dict[str, Any], value: Any) -> bool:
    if "above" not in ban:
        return str(value).lower() not in (str(allowed).lower() for allowed in ban.get("allow", _OFF))
    try:
        return bool(float(value) > ban["above"])
    except (TypeError, ValueError, OverflowError):
        return False


def _settings(scope: Scope, point: Point, names: set[str]) -> Iterator[_Setting]:
    for name, value in exported(point.job).items():
        if _normal(name) in names:
            yield _Setting(name, value, *scope.place(point))
    if not (recipe := point.recipe):
        return
    groups: list[tuple[Keys, dict[str, Any]]] = [
        (("benchmark", "env"), mapping(recipe.body, "benchmark", "env"))
    ]
    for role in engines.roles(recipe.body).values():
        own = mapping(recipe.body, *role.env_keys)
        inherited = {name: value for name, value in role.env.items() if name not in own}
        groups += [(role.args_keys, role.args), (role.env_keys, own), (("environment",), inherited)]
    for keys, group in groups:
        for key, written in group.items():
            for name, value in _nested(key, written):
                if _normal(name) in names:
                    yield _Setting(name, value, *recipe_place(scope.snapshot, recipe, (*keys, key)))


def _nested(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield name, (value := engines.decode(value))
    for key, item in mapping(value).items():
        yield from _nested(key, item)


def _script_settings(scope: Scope, path: str, names: set[str]) -> Iterator[_Setting]:
    if not is_shell(path):
        return
    for name, value, line in Sources(scope.snapshot.answers).script(path)["assignments"]:
        if _normal(name) in names:
            yield _Setting(name, value, path, line)
    for line, text in enumerate(scope.snapshot.tree.read(path).decode(errors="replace").split("\n"), 1):
        code = re.split(r"(?:^|\s)#", text)[0] if "--" in text else ""
        for flag in re.finditer(r"""(?<![\w-])--([\w-]+)(?:[= ]["']?([\w.]+))?""", code):
            if _normal(flag[1]) in names:
                yield _Setting(flag[1], flag[2] or True, path, line)


def _normal(name: str) -> str:
    return name.lstrip("-").replace("_", "-")
