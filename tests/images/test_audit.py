"""`govern images`."""

import json

import pytest

from tests.images.conftest import CUDA, RECIPES, ROCM
from tests.images.servers import digest_of

PULL = "https://github.com/vllm-project/vllm/pull"


def audit(team, *keys):
    done = team.govern("images", *keys, "--format", "json")
    return done.returncode, json.loads(done.stdout)


def test_every_state_is_told_apart(team):
    hub = team.vllm.registry
    digests = {tag: hub.push("a/b", tag) for tag in ("v1.0.0", "v1.0.1", "v1.0.2", "v1.0.3", "latest")}
    index = hub.push("a/b", "v2.0.0", platforms=["amd64"])
    accept = {"Accept": "application/vnd.oci.image.index.v1+json"}
    platform = hub.client.get(f"/v2/a/b/manifests/{index}", headers=accept).json()["manifests"][0]["digest"]
    hub.untag("a/b", "v1.0.1")
    hub.push("a/b", "v1.0.2", labels={"rebuilt": "yes"})
    hub.push("a/b", "v1.0.3", labels={"rebuilt": "yes"})
    team.replace("perf-changelog.yaml", "Start.", f"Bump to `a/b:v1.0.3` ({digests['v1.0.3']}).")
    states = {
        "a/b:v1.0.0": "present",
        f"a/b:{digests['v1.0.0']}": "present",
        f"a/b:latest@{digests['v1.0.0']}": "present",
        f"a/b:v2.0.0@{platform}": "present",
        "a/b:v1.0.1": "gone",
        "a/absent:v1.0.0": "gone",
        f"a/b@{digest_of(b'')}": "gone",
        f"a/b:v1.0.1@{digests['v1.0.1']}": "expiring",
        f"a/b:v1.0.2@{digests['v1.0.2']}": "moved",
        "a/b:v1.0.3": "moved",
        "a/b:latest": "floating",
        "a/b": "floating",
        "a/b:nightly-TBD": "skipped",
        "pypi:vllm==0.26.0": "skipped",
        "dynamo-sglang": "skipped",
    }
    for number, image in enumerate(states):
        team.add(f"k{number}", image)
    team.add("respelled", "docker.io#a/b:v1.0.0")
    code, report = audit(team)
    assert (code, {each["image"]: each["state"] for each in report["images"]}) == (1, states)
    (first,) = (each for each in report["images"] if each["image"] == "a/b:v1.0.0")
    assert (first["configs"], first["digest"]) == (["k0", "respelled"], digests["v1.0.0"])
    assert audit(team, "k0", "k10")[0] == 0


@pytest.mark.parametrize("tag", ["nightly-{sha}", "n-202608{day:02}"])
def test_a_nightly_is_expiring_when_few_more_builds_delete_it(team, tag):
    pattern = tag.replace("{sha}", "{commit}").replace("202608{day:02}", "{date}")
    team.append(
        "govern.toml",
        f'families.own = {{ upstream = "vllm", image = "{ROCM}", tag = "{pattern}", keep = 5 }}\n',
    )
    for day in range(1, 4):
        sha = team.vllm.land(f"Work (#{day})")
        team.add(f"k{day}", f"{ROCM}:{team.vllm.build(tag.format(sha=sha, day=day))}")
        team.vllm.build("nightly-rocm100-{sha}")
    code, report = audit(team)
    states = {each["configs"][0]: each["state"] for each in report["images"]}
    assert (code, states) == (0, {"k1": "expiring", "k2": "present", "k3": "present"})
    assert report["images"][0]["reason"].endswith("it has 2 newer builds: 3 more builds will delete it")


def test_sidecars_are_audited_where_they_are_written(team):
    team.add("multi", "TBD", recipe="a.yaml")
    team.replace(team.MASTER, '["CONFIG', '["CLIENT_IMAGE=a/client:1.0", "CONFIG')
    team.write(
        f"{RECIPES}/a.yaml", "model:\n  container: alias\nfrontend:\n  nginx_container: nginx:1.27.4\n"
    )
    team.add("single", "TBD")
    script = "benchmarks/single_node/fixed_seq_len/k3_fp4_mi355x_vllm.sh"
    lines = ("# OLD_IMAGE=a/old:1", 'ROUTER_IMAGE="${ROUTER_IMAGE:-a/router:n-1}"', "MY_IMAGE=a/b:v$VERSION")
    team.append(script, "\n".join(lines))
    places = {each["image"]: each["places"] for each in audit(team)[1]["images"] if each["state"] == "gone"}
    assert places == {
        "a/client:1.0": [{"path": team.MASTER, "line": 14}],
        "nginx:1.27.4": [{"path": f"{RECIPES}/a.yaml", "line": 4}],
        "a/router:n-1": [{"path": script, "line": 3}],
    }


def test_a_rate_limit_is_not_a_deletion_and_is_met_once(team, serve):
    server = serve(lambda request: (429, {"Retry-After": "21600"}, b""))
    for name in "abc":
        team.add(name, f"{server.host}/{name}/engine:v1.0.0")
    done = team.govern("images")
    assert (done.returncode, len(server.requests)) == (2, 1)
    assert done.stdout.startswith(f"unchecked  3 images: {server.host} limits the rate of requests")


def test_a_waivers_fixes_are_looked_for_in_the_pin_and_in_newer_builds(team):
    vllm = team.vllm
    vllm.land("Early (#1)")
    vllm.land("Bad (#4)")
    vllm.land("Twice (#6)")
    vllm.build()
    vllm.land('Revert "Bad (#4)" (#14)')
    vllm.land('Revert "Twice (#6)" (#16)')
    pinned = vllm.build()
    vllm.registry.untag(ROCM, pinned)
    vllm.land("Fix (#2)")
    vllm.land('Reland "Twice (#6)" (#26)')
    newer = vllm.build()
    vllm.land("Fresh (#3)")
    team.add("patched", f"{ROCM}:{pinned}")
    team.add("stock", f"{CUDA}:v0.27.1")
    links = ", ".join(f"{PULL}/{number}" for number in range(1, 7))
    prose = f"`patched` needs {links}, vllm#1 and ROCm/aiter#9. See example/benchmarks#7.\n"
    team.write("docs/waiver/7.md", prose)
    (waiver,) = audit(team)[1]["waivers"]
    assert (waiver["path"], waiver["configs"]) == ("docs/waiver/7.md", ["patched"])
    assert [(fix["ref"].rpartition("#")[2], fix["state"], fix["image"]) for fix in waiver["fixes"]] == [
        ("1", "in-pin", None),
        ("2", "in-newer", f"{ROCM}:{newer}"),
        ("3", "not-built", None),
        ("4", "reverted", None),
        ("5", "not-merged", None),
        ("6", "in-newer", f"{ROCM}:{newer}"),
        ("9", "unknown", None),
    ]


def test_a_patch_is_called_needless_once_a_release_has_every_fix(team):
    team.vllm.land("Fix (#2)")
    team.vllm.git("tag", "v0.27.1")
    team.add("k", f"{ROCM}:{team.vllm.build('v0.27.1')}")
    script = "benchmarks/single_node/fixed_seq_len/k3_fp4_mi355x_vllm.sh"
    team.append(script, "sed -i s/a/b/ /usr/lib/python3/site-packages/vllm/envs.py\n")
    team.write("docs/waiver/7.md", f"k3_fp4_mi355x_vllm.sh backports {PULL}/2.\n")
    assert "the pinned image has every linked fix" in team.govern("images").stdout
