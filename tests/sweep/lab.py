"""A small governed repository, on a private host whose `vllm` is the fake engine."""

import json
import os
import subprocess

from tests.support import GOVERN

MASTER = "configs/tiny-master.yaml"
RECIPE = "recipes/tiny/serve.yaml"
C1, C2, C4 = (f"tiny/32_8/tp1/c{conc}" for conc in (1, 2, 4))

_MASTER = """\
tiny:
  image: pypi:vllm==0.31.0
  model: example/tiny
  model-prefix: tiny
  runner: cpu
  precision: fp32
  framework: vllm
  multinode: false
  srt-recipe-dir: tiny
  scenarios:
    fixed-seq-len:
    - isl: 32
      osl: 8
      search-space:
      - { tp: 1, conc-list: [1, 2, 4], srt-recipe: serve.yaml }
"""
_RECIPE = """\
base:
  engine: vllm
  roles:
    agg:
      args:
        max-num-seqs: 2
zip_override_low:
  benchmark: {env: {CONC: ['1', '2']}}
override_c4:
  roles: {agg: {args: {max-num-seqs: 3}}}
  benchmark: {env: {CONC: '4'}}
"""


class Lab:
    def __init__(self, repo, bench):
        self.repo = repo
        self.bench = bench
        # No test may reach a real container daemon.
        bench.program("docker", "exit 1")
        repo.write("govern.toml", '[layout]\nmasters = ["configs/*-master.yaml"]\n')
        repo.write(MASTER, _MASTER)
        repo.write(RECIPE, _RECIPE)
        repo.commit("Base")
        repo.git("switch", "-q", "-c", "change")

    def settle(self):
        """Make the working tree the base."""
        self.repo.git("branch", "-f", "main", self.repo.commit())

    def retune(self, args="max-num-seqs: 4"):
        """Change concurrency 4 alone."""
        self.repo.replace(RECIPE, "max-num-seqs: 3", args)

    def everywhere(self, argument):
        self.repo.replace(RECIPE, "max-num-seqs: 2", f"max-num-seqs: 2\n        {argument}")

    def run(self, *args, env=None):
        return self.repo.govern("resweep", *args, env=self.bench.env | (env or {}))

    def points(self, *args, code=0, env=None):
        done = self.run(*args, "--format", "json", env=env)
        assert done.returncode == code, done.stdout + done.stderr
        return {point["id"]: point for point in json.loads(done.stdout)["points"]}

    def statuses(self, *args, **kwargs):
        return {id: point["status"] for id, point in self.points(*args, **kwargs).items()}

    def start(self, *args):
        return subprocess.Popen(
            [GOVERN, "resweep", *args],
            cwd=self.repo.path,
            env=os.environ | self.bench.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    @property
    def results(self):
        stored = [json.loads(path.read_text()) for path in self.repo.path.glob("perf-results/*/*.json")]
        return sorted(stored, key=lambda result: result["created"])

    @property
    def starts(self):
        """Each engine start's value of --max-num-seqs."""
        return [int(e["argv"][e["argv"].index("--max-num-seqs") + 1]) for e in self.bench.events("start")]
