"""The rule on settings that the policy bans."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model import values
from govern.model.faults import Fault
from govern.model.points import Point
from govern.shell.reach import is_shell
from govern.yaml.document import Keys

Ban = dict[str, Any]

_OFF = ["", "0", "false", "no", "none", "off"]
_FLAG = re.compile(r"""(?<![\w-])--([\w-]+)(?:[= ]["']?([\w.]+))?""")


class _SettingInEffect(NamedTuple):
    name: str
    value: Any
    path: str
    at: Keys | int
    is_own: bool = True
    """False in a helper script, which may serve several scenarios and branch on which one it is in."""


@rule("forbidden-setting", "error")
def forbidden_setting(review: Review) -> Iterator[Fault]:
    """A setting that `policy.forbidden` bans is in effect.

    govern looks at each role's arguments and environment, including the values inside JSON arguments. It also
    looks at the client's variables, the row's `additional-settings`, and the flags and variables of the
    launch script. A setting counts even if the variant only inherits it.

    A setting is not in effect if the variant deletes it, or if its value is `0`, `false` or `none`. If a ban
    is marked `required`, it is also an error for a role to leave the variable unset.

    ```toml
    [[policy.forbidden]]
    names = ["stream-interval"]
    above = 60
    scenarios = ["agentic-coding"]
    reason = "a longer interval distorts the client's latencies"
    ```
    """
    bans = review.policy["forbidden"]
    ordinary = [ban for ban in bans if not ban.get("absolute")]
    absolute = [ban for ban in bans if ban.get("absolute")]
    yield from review.introduced(lambda scope: _banned(scope, scope.points, ordinary))
    if review.audit:
        yield from _banned(review.head, review.head.points, absolute)
    else:
        yield from _banned(review.head, review.change.affected(), absolute)


def _banned(scope: Scope, points: list[Point], bans: list[Ban]) -> Iterator[Fault]:
    if not bans:
        return
    names = {_normal(name) for ban in bans for name in ban["names"]}
    in_script = cache(lambda path: list(_script_settings(scope, path, names)))
    for point in points:
        settings = list(_launch_settings(point, names))
        for file in point.launch.files:
            if file.purpose != "unread":
                is_own = file.path in point.launch.scripts
                settings += [setting._replace(is_own=is_own) for setting in in_script(file.path)]
        applying = [ban for ban in bans if _applies(ban, point)]
        for setting in settings:
            broken = next((ban for ban in applying if _is_broken_by(ban, setting)), None)
            if broken:
                yield _fault(point, broken, setting)
        for ban in applying:
            for setting in _unset_variables(point, ban):
                yield _fault(point, ban, setting)


def _applies(ban: Ban, point: Point) -> bool:
    if "scenarios" in ban and point.scenario not in ban["scenarios"]:
        return False
    if "gpus" in ban and not _fits(point.launch.hardware.family, ban["gpus"]):
        return False
    if "engines" in ban and all(role.engine not in ban["engines"] for role in point.launch.roles.values()):
        return False
    return not _fits(point.labels.model, ban.get("except-models", []))


def _is_broken_by(ban: Ban, setting: _SettingInEffect) -> bool:
    if _normal(setting.name) not in map(_normal, ban["names"]):
        return False
    if "scenarios" in ban and not setting.is_own:
        return False
    if "above" in ban:
        number = values.real_number(values.hashed(setting.value))
        return number is not None and number > ban["above"]
    allowed = [str(value) for value in ban.get("allow", _OFF)]
    if ban.get("absolute"):
        return str(setting.value) not in allowed
    return str(setting.value).lower() not in map(str.lower, allowed)


def _unset_variables(point: Point, ban: Ban) -> Iterator[_SettingInEffect]:
    if not ban.get("required"):
        return
    for role in point.launch.roles.values():
        for name in ban["names"]:
            if name not in role.env and role.engine in ban.get("engines", [role.engine]):
                _, path, keys = point.origins.origin(("roles", role.name, "env"))
                yield _SettingInEffect(name, None, path, keys)


def _fault(point: Point, ban: Ban, setting: _SettingInEffect) -> Fault:
    name, value, path, at, _ = setting
    if value is None:
        shown = "unset"
    elif isinstance(value, dict | list | bool):
        shown = "set"
    else:
        shown = f"{value!s:.60}"
    message = f"{name} is {shown}, but {ban.get('reason', 'the policy bans it')}"

    hint = "remove it, or add a waiver"
    if "above" in ban:
        hint = f"keep it at {ban['above']} or below"
    elif ban.get("required") or ban.get("absolute"):
        hint = f"set it to {' or '.join(map(str, ban.get('allow', ['0'])))}"
    soft = ban.get("warn", False)
    if "warn-unless" in ban and not _fits(point.labels.model, ban["warn-unless"]):
        soft = True
        hint += f", unless {point.labels.model} is exempt"
    subject = (name, str(value))
    waivable = not ban.get("absolute")
    return Fault(path, at, message, hint, point.config, point, subject, soft=soft, waivable=waivable)


def _launch_settings(point: Point, names: set[str]) -> Iterator[_SettingInEffect]:
    """What the repository sets. A value that the launcher adds, such as a golden length, is not banned."""
    groups: list[tuple[Keys, Any]] = [(("env",), point.launch.env), (("load", "env"), point.load.env)]
    for role in point.launch.roles.values():
        for part, settings in (("args", role.args), ("config", role.config), ("env", role.env)):
            groups.append((("roles", role.name, part), settings))
    for prefix, settings in groups:
        for keys, value in _nested(dict(settings), prefix):
            if _normal(str(keys[-1])) not in names or value is None:
                continue
            if prefix == ("env",) or point.origins.name(keys):
                _, path, at = point.origins.origin(keys)
                yield _SettingInEffect(str(keys[-1]), value, path, at)


def _nested(settings: dict[str, Any], prefix: Keys) -> Iterator[tuple[Keys, Any]]:
    """Every value, and every value inside one."""
    for name, written in settings.items():
        value = values.decode(written)
        yield (*prefix, name), value
        if isinstance(value, dict):
            yield from _nested(value, (*prefix, name))


def _script_settings(scope: Scope, path: str, names: set[str]) -> Iterator[_SettingInEffect]:
    if not is_shell(path):
        return
    for name, value, line in scope.sources.script(path)["assignments"]:
        if _normal(name) in names:
            yield _SettingInEffect(name, value, path, line)
    lines = scope.snapshot.tree.read(path).decode(errors="replace").split("\n")
    for line, text in enumerate(lines, 1):
        if "--" not in text:
            continue
        code = re.split(r"(?:^|\s)#", text)[0]
        for name, value in _FLAG.findall(code):
            if _normal(name) in names:
                yield _SettingInEffect(name, value or True, path, line)


def _fits(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _normal(name: str) -> str:
    return name.lstrip("-").replace("_", "-")
