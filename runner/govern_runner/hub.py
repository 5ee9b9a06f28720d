"""The Hugging Face cache, read without the network and without its client."""

import re
from collections.abc import Mapping
from pathlib import Path


def cache_folder(env: Mapping[str, str]) -> Path:
    home = env.get("HF_HOME") or f"{env.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    return Path(env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub").expanduser()


def is_offline(env: Mapping[str, str]) -> bool:
    switches = (env.get(name, "") for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"))
    return any(switch.lower() in ("1", "on", "yes", "true") for switch in switches)


def private_cache(place: Path, model: str, folder: Path, env: Mapping[str, str]) -> None:
    """Make a cache in which `folder` is all of `model`, and which shows the host's data sets."""
    repository = _repository(model, {"HF_HUB_CACHE": str(place)})
    commit = "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(commit, encoding="utf-8")
    (repository / "snapshots").mkdir()
    (repository / "snapshots" / commit).symlink_to(folder.absolute())
    for dataset in cache_folder(env).glob("datasets--*"):
        (place / dataset.name).symlink_to(dataset.absolute())


def cached_revision(model: str, revision: str | None, env: Mapping[str, str]) -> str | None:
    """The commit that this host last fetched for a model's branch or tag."""
    if revision and re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    try:
        return (_repository(model, env) / "refs" / (revision or "main")).read_text(encoding="utf-8").strip()
    except OSError:
        return None


def local_folder(model: str, revision: str | None, env: Mapping[str, str]) -> Path | None:
    """Where the model's files are on this host, if anywhere."""
    if Path(model).is_dir():
        return Path(model)
    commit = cached_revision(model, revision, env)
    if not commit:
        return None
    return _repository(model, env) / "snapshots" / commit


def _repository(model: str, env: Mapping[str, str]) -> Path:
    return cache_folder(env) / f"models--{model.replace('/', '--')}"
