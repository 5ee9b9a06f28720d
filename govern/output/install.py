"""What `govern install` says."""

import os

from govern.authoring.hooks import InstalledHook


def hook_line(hook: InstalledHook) -> str:
    line = f"{os.path.relpath(hook.path)} runs `govern check`"
    if hook.kept:
        line += f", after your {hook.kept.name}"
    return line


def merge_driver_line(changelog: str) -> str:
    return f"{changelog} merges by whole entries"
