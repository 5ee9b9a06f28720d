"""Optional features, and the one message that says how to install them."""

import shlex
import sys
from importlib.util import find_spec

from govern.support.errors import GovernError


def install_command(extra: str) -> str:
    """Both installers keep the govern that is installed, wherever it came from, and add what it asks for."""
    python = shlex.quote(sys.executable)
    if find_spec("pip"):
        installer = f"{python} -m pip install"
    else:
        installer = f"uv pip install --python {python}"
    return f"run `{installer} 'perf-govern[{extra}]'`"


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse, before any work starts, unless these top-level modules can be imported."""
    absent = [module for module in modules if find_spec(module) is None]
    if absent:
        raise GovernError(
            f"{purpose} needs the `{extra}` extra ({', '.join(absent)} not installed)", install_command(extra)
        )
