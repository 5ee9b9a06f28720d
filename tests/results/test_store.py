import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from govern.model.points import SCHEME
from govern.results.records import Pairing, Result, ResultNeed, Revocation, objection
from govern.results.store import Store

SAMPLES = Path(__file__).with_name("stored") / "format-1"
FINGERPRINT = "ab" * 32


def result(**fields):
    defaults = {
        "fingerprint": FINGERPRINT,
        "fingerprint_scheme": SCHEME,
        "point": "p",
        "config": "c",
        "conc": 1,
    }
    return Result(**{**defaults, "origin": "measured", "validity": "valid", **fields})


@pytest.mark.parametrize(
    ("fields", "need", "expected"),
    [
        ({}, {}, None),
        ({"validity": "invalid", "reasons": ["3 requests failed"]}, {}, "invalid: 3 requests failed"),
        ({"validity": "failed"}, {"allow_unverified": True}, "failed"),
        ({"origin": "imported"}, {}, "unverified (imported)"),
        ({"origin": "endpoint"}, {}, "unverified (endpoint)"),
        ({"origin": "endpoint"}, {"allow_unverified": True}, None),
        ({"origin": "substitute"}, {"allow_unverified": True}, "run on a substitute"),
        ({"image_digest": "a"}, {"image_digest": "b"}, "the image digest moved from a to b"),
        ({"model_revision": "a"}, {"model_revision": "b"}, "the model revision moved from a to b"),
        ({}, {"image_digest": "b", "model_revision": "b"}, None),
        ({"shared_inputs": "a"}, {}, None),
        ({"shared_inputs": "a"}, {"shared_inputs": "b"}, "a shared input was edited after this run"),
    ],
)
def test_whether_a_result_satisfies_a_point(fields, need, expected):
    assert objection(result(**fields), ResultNeed(FINGERPRINT, **need), {}) == expected


def test_a_revoked_result_stays_on_disk_and_stops_counting(tmp_path):
    store, bad, good = Store(tmp_path), result(), result()
    path, _ = store.add(bad, good)
    before = path.read_bytes()
    store.revoke([bad], "broken node")
    stored = store.read()
    assert [run.id for run in stored.satisfying(ResultNeed(FINGERPRINT))] == [good.id]
    assert stored.objections(ResultNeed(FINGERPRINT)) == ["revoked: broken node"]
    assert path.read_bytes() == before


def test_one_result_stored_by_two_branches_has_two_paths_and_counts_once(tmp_path):
    store = Store(tmp_path)
    assert store.add(result(id="same")) != store.add(result(id="same"))
    assert [run.id for run in store.read()] == ["same"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "Invalid JSON"),
        (b'{"format": 1, "fingerp', "Invalid JSON"),
        (b"\xff\xfe", "Invalid JSON"),
        (b"[]", "should be an object"),
        (b'{"format": 1}', "Field required"),
        (b'{"format": 2}', "upgrade govern"),
    ],
)
def test_a_damaged_file_is_named_and_skipped(tmp_path, content, problem):
    store = Store(tmp_path)
    store.add(result())
    (tmp_path / "bad.json").write_bytes(content)
    stored = store.read([FINGERPRINT])
    assert len(list(stored)) == 1
    [damaged] = stored.damaged
    assert damaged.path.endswith("bad.json")
    assert problem in damaged.problem


@pytest.mark.parametrize("field", ["id", "created"])
def test_a_file_that_lost_its_id_or_time_is_not_given_a_new_one(tmp_path, field):
    [path] = Store(tmp_path).add(result())
    path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != field}))
    assert [damaged.problem for damaged in Store(tmp_path).read().damaged] == [f"{field}: Field required"]


def damage(file):
    file.write_text("<<<<<<<")


def replace_with_a_dead_link(file):
    file.unlink()
    file.symlink_to("gone")


@pytest.mark.parametrize("spoil", [damage, replace_with_a_dead_link])
def test_a_revocation_that_cannot_be_read_still_revokes(tmp_path, spoil):
    store, run = Store(tmp_path), result(id="a1-b2")
    store.add(run)
    spoil(store.revoke([run], "broken node")[0])
    stored = store.read()
    assert stored.satisfying(ResultNeed(FINGERPRINT)) == []
    assert len(stored.damaged) == 1


def test_only_wanted_fingerprints_are_read_but_moved_files_still_count(tmp_path):
    store = Store(tmp_path)
    path, _ = store.add(result(id="moved"), result(fingerprint="cd" * 32))
    shutil.move(path.parent, tmp_path / "archive")
    assert [run.id for run in store.read([FINGERPRINT])] == ["moved"]


@pytest.mark.parametrize("fields", [{"id": "../x"}, {"fingerprint": "a/b"}, {"metrics": {"x": float("nan")}}])
def test_what_could_not_be_stored_safely_is_refused(fields):
    with pytest.raises(ValidationError):
        result(**fields)


def test_the_first_format_still_opens():
    """These files are what users have committed. Never edit them: add a folder for a new format."""
    stored = Store(SAMPLES).read()
    [run] = stored
    assert stored.damaged == []
    assert (run.id, run.conc, run.origin, run.hardware) == ("5f0c1e7a9b3d2c48", 4, "measured", "H100")
    assert run.metrics == {"tput_per_gpu": 1250.5, "median_intvty": 80.0, "median_e2el": 1.75}
    assert run.pairing == Pairing(id="7d1b", side="head")
    assert isinstance(stored.revocations[run.id], Revocation)
    whole = Result.model_validate_json(Path(stored.paths[run.id]).read_bytes())
    assert (whole.command[:2], whole.counts.completed_requests) == (("vllm", "serve"), 40)


@given(st.dictionaries(st.text(), st.floats(allow_nan=False, allow_infinity=False)), st.text())
def test_a_result_reads_back_as_written(tmp_path_factory, metrics, config):
    written = result(metrics=metrics, config=config, inputs={"row": {config: [1, None]}})
    [path] = Store(tmp_path_factory.mktemp("results")).add(written)
    assert Result.model_validate_json(path.read_bytes()) == written
