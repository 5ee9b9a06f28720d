"""A small governed repository, and made-up results for its points."""

import json

from govern.changes.project import Project
from govern.model.points import SCHEME
from govern.results.records import Result
from govern.results.store import Store
from tests.support import Repo

MASTER, RECIPE = "configs/main-master.yaml", "recipes/m/serve.yaml"
CONCS = (1, 2, 4, 8, 16, 32)


def entry(key="m-h100", concs=CONCS, **fields):
    """One config, written as JSON, which is also YAML."""
    row = {"tp": 1, "conc-list": list(concs), "srt-recipe": "serve.yaml"} | fields.pop("row", {})
    labels = {"image": "vllm/vllm-openai:v1", "model": "org/m", "model-prefix": "m", "runner": "h100"}
    labels |= {"precision": "fp8", "framework": "vllm", "multinode": False, "srt-recipe-dir": "m"}
    scenarios = {"fixed-seq-len": [{"isl": 1024, "osl": 1024, "search-space": [row]}]}
    return f"{json.dumps(key)}: {json.dumps(labels | fields | {'scenarios': scenarios})}\n"


def recipe(tuned=None):
    """A variant for each concurrency. `tuned` gives some of them more engine arguments."""
    role = {"nodes": 1, "workers": 1, "gpus": 1, "args": {"max-num-seqs": 64}}
    bundle = {"base": {"schema": 2, "name": "m", "engine": "vllm", "roles": {"agg": role}}}
    for conc in (*CONCS, 64):
        args = (tuned or {}).get(conc, {})
        variant = {"roles": {"agg": {"args": args}}, "benchmark": {"env": {"CONC": str(conc)}}}
        bundle[f"override_c{conc}"] = variant
    return json.dumps(bundle, indent=1)


def figures(conc, scale=1.0):
    """A curve that trades interactivity for throughput. `scale` speeds everything up."""
    interactivity = 200 / (1 + conc / 8) * scale
    return {
        "tput_per_gpu": 2 * conc * interactivity,
        "median_intvty": interactivity,
        "median_ttft": 0.05 * conc**0.5 / scale,
        "median_e2el": 1024 / interactivity,
    }


def upstream_row(conc, **fields):
    labels = {"hw": "h100", "image": "vllm/vllm-openai:v1", "model": "org/m", "infmax_model_prefix": "m"}
    labels |= {"framework": "vllm", "precision": "fp8", "spec_decoding": "none", "isl": 1024, "osl": 1024}
    return labels | {"tp": 1, "ep": 1, "dp_attention": "false", "conc": conc} | figures(conc) | fields


class Lab(Repo):
    def start(self, master=None, settings=""):
        """Commit base on main, and switch to a branch."""
        self.write("govern.toml", f'preset = "none"\n[layout]\nshared = ["lib.sh"]\n{settings}')
        self.write("configs/runners.yaml", "labels:\n  h100: [h100_0]\n  h200: [h200_0]\n")
        self.write("lib.sh", "warm_up 1\n")
        self.write(MASTER, master or entry())
        self.write(RECIPE, recipe())
        self.commit("Base")
        self.git("switch", "-q", "-c", "change")
        return self

    def retune(self, *concs, seqs=32):
        self.write(RECIPE, recipe({conc: {"max-num-seqs": seqs} for conc in concs}))

    def measure(self, *concs, rev=None, scales=(1.0,), metrics=figures, **fields):
        """Store a run for each scale of each point at these concurrencies, or at all."""
        with Project(self.path) as project:
            snapshot = project.at(rev)
            results = [
                Result(
                    fingerprint=point.fingerprint,
                    fingerprint_scheme=SCHEME,
                    point=point.id,
                    config=point.config,
                    conc=point.conc,
                    commit=snapshot.tree.commit,
                    image=point.image,
                    model=point.launch.model,
                    shared_inputs=snapshot.shared_hash(point),
                    metrics=metrics(point.conc, scale),
                    **{"origin": "measured", "validity": "valid", "hardware": "H100", **fields},
                )
                for point in snapshot.points()
                if not concs or point.conc in concs
                for scale in scales
            ]
        Store(self.path / "perf-results").add(*results)
        return results

    def report(self, *args):
        document = self.json("report", *args)
        return document | {"by_conc": {point["conc"]: point for point in document["points"]}}

    def import_rows(self, rows, *args, rev="main"):
        file = self.path.parent / "rows.json"
        file.write_bytes(rows if isinstance(rows, bytes) else json.dumps(rows).encode())
        return self.govern("results", "import", file, "--rev", rev, *args)

    def stored(self):
        return list(Store(self.path / "perf-results").read())
