"""Time one `govern resolve-image` question against a warm mirror of 20,000 commits and 2,000 tags.

Run `python -m benchmarks.resolve_image` at the top of the checkout. It needs docker-registry, and exits 1
if the answer is wrong or a budget is passed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.images.servers import docker_registry
from tests.support import GOVERN, git

COMMITS, TAGS, RUNS = 20_000, 2_000, 7
SECONDS, MEGABYTES, REQUESTS = 1.0, 150, 3
PULL_REQUEST = 10_003


def make_upstream(path: Path) -> list[str]:
    """Squash merges with bodies of a usual length. Every hundredth reverts the one before."""
    stream = []
    for number in range(1, COMMITS + 1):
        title = f"[Kernel] Tune the attention backend for case {number}"
        if number % 100 == 0:
            title = f'Revert "[Kernel] Tune the attention backend for case {number - 1} (#{number - 1})"'
        message = f"{title} (#{number})\n\n" + "Signed-off-by: govern benchmark <benchmark@example.com>\n" * 4
        committer = f"govern benchmark <benchmark@example.com> {1_700_000_000 + 3600 * number} +0000"
        stream.append(f"commit refs/heads/main\ncommitter {committer}\ndata {len(message)}\n{message}\n")
    git(path.parent, "init", "-q", "--bare", "-b", "main", path)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input="".join(stream).encode(), check=True)
    return git(path, "rev-list", "--reverse", "main").split()


def ask(folder: Path, image: str) -> tuple[str, float, float, float]:
    """The tag, then wall seconds, CPU seconds with git's, and the largest process's megabytes."""
    flags = [
        "--contains",
        f"engine#{PULL_REQUEST}",
        "--like",
        image,
        "--source",
        "upstream",
        "--format",
        "json",
    ]
    start = time.perf_counter()
    with subprocess.Popen(
        [GOVERN, "resolve-image", *flags],
        cwd=folder,
        env=os.environ | {"GOVERN_CACHE_DIR": str(folder / "cache")},
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout
        answer = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    return answer["tag"], seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as name, docker_registry(folder := Path(name)) as registry:
        step = COMMITS // TAGS
        tags = [f"nightly-{sha}" for sha in make_upstream(folder / "upstream")[step - 1 :: step]]
        registry.push("team/engine", *tags)
        image = f"{registry.host}/team/engine:{tags[0]}"
        cold = ask(folder, image)
        log = folder / "registry.log"
        before = log.read_text().count('"govern"')
        found, walls, cpus, sizes = zip(*(ask(folder, image) for _ in range(RUNS)), strict=True)
        requests = (log.read_text().count('"govern"') - before) / RUNS
        identity = ("-c", "user.name=govern benchmark", "-c", "user.email=benchmark@example.com")
        tip = git(folder / "upstream", *identity, "commit-tree", "-p", "main", "-m", "Next", "main^{tree}")
        git(folder / "upstream", "update-ref", "refs/heads/main", tip)
        moved = ask(folder, image)
    wall, is_right = statistics.median(walls), set(found) == {tags[(PULL_REQUEST - 1) // step]}
    print(f"{COMMITS:,} commits, {TAGS:,} tags, median of {RUNS}: {'right' if is_right else 'wrong'} answer")
    print(f"warm mirror  {wall:.2f} s (budget {SECONDS:g}), {statistics.median(cpus):.2f} s of CPU")
    print(f"memory       {max(sizes):.0f} MB (budget {MEGABYTES})")
    print(f"requests     {requests:g} (budget {REQUESTS})")
    print(f"new commit   {moved[1]:.2f} s, {moved[2]:.2f} s of CPU")
    print(f"no mirror    {cold[1]:.2f} s, {cold[2]:.2f} s of CPU")
    return 0 if is_right and wall < SECONDS and max(sizes) < MEGABYTES and requests <= REQUESTS else 1


if __name__ == "__main__":
    sys.exit(main())
