"""Bisect eight images on real vLLM, and fail unless the answer is right.

    python -m benchmarks.bisect_vllm [--executor slurm]

The images are in a registry on loopback, and apptainer runs them. They borrow this host's vLLM through
mounts, since eight copies would take gigabytes, and each adds a `sitecustomize.py`. From the sixth on, that
file makes every step of the model do needless matrix products. The fourth cannot import vLLM. It needs the
programs that the engine tests need: vllm, apptainer and docker-registry.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.images.conftest import Engine
from tests.images.servers import docker_registry
from tests.runner.cluster import one_node
from tests.runner.test_real_engines import MODEL, configure
from tests.support import GOVERN, Repo, needs

BROKEN, FIRST_SLOW = 3, 5
ENGINE_ENV = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_CACHE_ROOT": "/cache/vllm",
}
BREAKS = "import sys\nsys.modules['vllm.entrypoints'] = None\n"
SLOWS = """\
import sys

if any(argument == "serve" for argument in sys.orig_argv) or "--multiprocessing-fork" in sys.orig_argv:
    import torch

    def waste(module, inputs, output):
        if type(module).__name__ == "LogitsProcessor":
            square = torch.ones(1024, 1024)
            for _ in range(24):
                square @ square

    torch.nn.modules.module.register_module_forward_hook(waste)
"""


def layer(customisation: str) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name in ("bin", "lib", "lib64"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{name}"
            archive.addfile(link)
        file = tarfile.TarInfo("build/sitecustomize.py")
        file.size = len(customisation)
        archive.addfile(file, io.BytesIO(customisation.encode()))
    return buffer.getvalue()


def publish(upstream: Engine, vllm: Path) -> list[str]:
    images = []
    for number in range(8):
        upstream.land(f"Tidy the docs (#{100 + 2 * number})")
        upstream.land(f"Work on the model runner (#{101 + 2 * number})")
        customisation = f"# Build {number}.\n"
        if number == BROKEN:
            customisation += BREAKS
        if number >= FIRST_SLOW:
            customisation += SLOWS
        env = [f"PATH={vllm.parent}:/usr/bin", "PYTHONPATH=/build"]
        tag = upstream.build("nightly-{short}", env=env, layer=layer(customisation))
        images.append(f"{upstream.image}:{tag}")
    return images


def governed(folder: Path, vllm: Path, image: str) -> Repo:
    ask = [str(vllm.with_name("python")), "-c", "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')"]
    borrowed = {"/usr", "/etc/ssl", *subprocess.check_output(ask, text=True).splitlines()}
    mounts = [f"{place}:{place}:ro" for place in sorted(borrowed)]
    # vLLM then inspects the model once, and not at every start.
    cache = folder.with_name("engine-cache")
    cache.mkdir()
    mounts.append(f"{cache}:/cache")
    settings = f'[sweep]\ncontainer = "apptainer"\nmounts = {json.dumps(mounts)}\n'
    settings += 'container-args = ["--no-https", "--no-privs"]\n'
    # The slowdown is large, so two runs of each end can be enough.
    settings += "[report]\nconfidence = 0.8\n"
    repo = Repo.create(folder)
    configure(repo, "vllm", image, settings=settings)
    variables = "".join(f"        {name}: '{value}'\n" for name, value in ENGINE_ENV.items())
    repo.replace("recipes/smol/serve.yaml", "      env:\n", f"      env:\n{variables}")
    few_requests = "base:\n  benchmark: {num_prompts_mult: 2, num_warmup_mult: 1}\n"
    repo.replace("recipes/smol/serve.yaml", "base:\n", few_requests)
    repo.commit()
    return repo


def main() -> None:
    vllm, apptainer = needs("vllm"), needs("apptainer")
    for role in ("AUTHOR", "COMMITTER"):
        os.environ.update({f"GIT_{role}_NAME": "Bench", f"GIT_{role}_EMAIL": "bench@example.com"})
    files = ["--include", "*.json", "--include", "*.txt", "--include", "model.safetensors"]
    subprocess.run([vllm.with_name("hf"), "download", MODEL, *files], check=True, capture_output=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        upstream = Engine(folder / "upstream", stack.enter_context(docker_registry(folder)), None)
        images = publish(upstream, vllm)
        repo = governed(folder / "repo", vllm, images[0])
        os.environ["PATH"] = f"{apptainer.parent}{os.pathsep}{os.environ['PATH']}"
        os.environ["APPTAINER_CACHEDIR"] = str(folder / "apptainer")
        os.environ["GOVERN_CACHE_DIR"] = str(folder / "cache")
        if "slurm" in sys.argv:
            os.environ.update(stack.enter_context(one_node()).env)

        ends = ["--good", images[0], "--bad", images[-1], "--source", str(upstream.path)]
        arguments = ["bisect", "smol", *ends, *sys.argv[1:]]
        began = time.monotonic()
        subprocess.run([GOVERN, *arguments], cwd=repo.path, check=True)
        print(f"\nIt took {time.monotonic() - began:.0f} s.")

        again = repo.json(*arguments)
        skipped = [build["image"] for build in again["builds"] if build["verdict"] == "skipped"]
        assert (again["status"], again["bad"], again["measured"]) == ("found", images[FIRST_SLOW], 0), again
        assert skipped == [images[BROKEN]], skipped
        assert [commit["pr"] for commit in again["commits"]] == [110, 111]
        assert repo.git("status", "--porcelain") == "?? perf-results/"


if __name__ == "__main__":
    main()
