"""InferenceX #3420, whole: a config waits at `image: TBD` for the nightly that has vllm#58510."""

import pytest

from tests.images.conftest import CUDA, ROCM

KEY = "k3-fp4-mi355x-vllm"
FAMILY = "nightly-rocm100-{sha}"


def errors(team):
    return {finding["rule"] for finding in team.json("check")["findings"] if finding["severity"] == "error"}


@pytest.mark.slow
def test_a_placeholder_becomes_a_proven_pin_and_every_point_is_affected(team):
    vllm = team.vllm
    old = f"{ROCM}:{vllm.build(FAMILY, created='2026-09-20T00:00:00Z')}"
    team.add(KEY, old, concs=range(1, 17))
    team.add("bystander", f"{CUDA}:v0.27.1", gpu="b300")
    team.branch()
    base = team.files()
    team.replace(team.MASTER, old, "TBD")

    def ask(*flags):
        before = team.files()
        done = team.govern("resolve-image", "--contains", "vllm#58510", *flags)
        assert done.returncode == 0 or team.files() == before
        return done.returncode, done.stdout

    assert "placeholder" in errors(team)
    blocked = team.govern("resweep", "--affected")
    assert blocked.returncode != 0
    assert "placeholder" in blocked.stdout + blocked.stderr

    earlier = vllm.land("Follow up on #58510 (#58500)")
    code, said = ask("--write")
    assert (code, said.partition(":")[0]) == (1, "not-merged")

    merge = vllm.land("[ROCm] Fix the decode kernel (#58510)")
    late = vllm.build(FAMILY, at=earlier, created="2099-01-01T00:00:00Z")
    vllm.build("nightly-{sha}")
    code, said = ask("--write")
    assert (code, said.partition(":")[0]) == (1, "not-built")
    assert late in said

    built = vllm.land("Tidy (#58520)")
    new, digest = f"{ROCM}:{vllm.build(FAMILY)}", vllm.digest
    vllm.land("Later (#58530)")
    vllm.build(FAMILY)
    code, said = ask()
    assert (code, said.splitlines()[0]) == (0, f"found: {new}")
    assert all(fact in said for fact in (KEY, digest, merge[:12], built[:12], late))
    assert "TBD" in team.read(team.MASTER)

    assert ask("--write")[0] == 0
    after = team.files()
    entry = after.pop("perf-changelog.yaml").removeprefix(base.pop("perf-changelog.yaml"))
    assert after == base | {team.MASTER: base[team.MASTER].replace(old, new)}
    assert (
        f"Pin {new} ({digest}), built from {built}: "
        f"the first build with vllm#58510 (merged as {merge[:12]}). "
        f"The build before it, from {earlier[:12]}, lacks it."
    ) in entry

    assert team.json("check")["findings"] == []
    planned = team.json("resweep", "--affected", "--dry-run")["points"]
    assert [(point["config"], point["conc"]) for point in planned] == [(KEY, n) for n in range(1, 17)]
