"""Optional features, and the one message that says how to install them."""

from importlib.util import find_spec

from govern.errors import GovernError


def install_command(extra: str) -> str:
    return (
        f"run `pip install '.[{extra}]'` in a clone of govern, "
        f"or `pip install 'perf-govern[{extra}] @ git+URL'` with its git URL"
    )


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse, before any work starts, unless these top-level modules can be imported."""
    absent = [module for module in modules if find_spec(module) is None]
    if absent:
        raise GovernError(
            f"{purpose} needs the `{extra}` extra ({', '.join(absent)} not installed)", install_command(extra)
        )
