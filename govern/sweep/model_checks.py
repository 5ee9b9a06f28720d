"""Whether an engine here could load each model: from a folder, from the cache, or from the hub."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from govern.sweep.diagnosis import Diagnosis, lacking, sound, unknown
from govern.sweep.starts import PointSetup
from govern_runner import hub
from govern_runner.job import LaunchScript, Serve

_TIMEOUT_SECONDS = 5
_AT_ONCE = 16
_WEIGHTS = (".safetensors", ".bin", ".pt", ".gguf")


def diagnose(setups: Iterable[PointSetup]) -> list[Diagnosis]:
    """A launcher or srt-slurm finds its models through the cluster's own files, so theirs are left out."""
    models: dict[tuple[str, str | None], None] = {}
    for setup in setups:
        if isinstance(setup.method, Serve):
            models[setup.method.model, setup.method.revision] = None
        elif isinstance(setup.method, LaunchScript) and setup.devices:
            models[setup.point.launch.model, None] = None
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(lambda model: _access(*model), models))


def _access(model: str, revision: str | None) -> Diagnosis:
    folder = hub.local_folder(model, revision, os.environ)
    if folder and folder.is_dir() and any(path.suffix in _WEIGHTS for path in folder.iterdir()):
        return sound("model", f"{model} has weights on this host")
    if Path(model).is_absolute():
        return lacking("model", f"{model} holds no weights on this host", "copy the model there")
    if hub.is_offline(os.environ):
        remedy = f"run `hf download {model}` with HF_HUB_OFFLINE unset"
        return lacking("model", f"{model} is not in the cache, and the hub is switched off", remedy)
    return _ask_hub(model, revision)


def _ask_hub(model: str, revision: str | None) -> Diagnosis:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(model, "config.json", revision=revision), timeout=_TIMEOUT_SECONDS)
    except errors.GatedRepoError:
        return lacking("model", f"{model} is gated", "accept its terms on the hub, and set HF_TOKEN")
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        return lacking("model", f"the hub shows no model {model}", "check its name, or set HF_TOKEN")
    except errors.RevisionNotFoundError:
        return lacking("model", f"{model} has no revision {revision}", "correct the recipe's revision")
    except Exception as error:  # Each release of the hub's client fails in its own HTTP library's ways.
        detail = f"{model} is not in the cache, and the hub gave no answer ({type(error).__name__})"
        return unknown("model", detail, "check the network and HF_ENDPOINT")
    return sound("model", f"{model} can be downloaded")
