from govern.results.evidence import gather
from govern.results.records import Pairing, ResultNeed
from govern.results.store import Stored
from tests.results.test_store import result

BASE, HEAD = ResultNeed("base", allow_unverified=True), ResultNeed("head", allow_unverified=True)


def evidence(base, head):
    """Each side is a list of the fields of its runs, oldest first."""
    sides = {"base": base, "head": head}
    runs = {name: [result(fingerprint=name, **fields) for fields in side] for name, side in sides.items()}
    return gather(Stored(runs), BASE, HEAD)


def test_runs_on_different_hardware_are_never_averaged():
    found = evidence([], [{"hardware": "H100"}, {"hardware": "H200"}, {"hardware": "H200"}])
    assert [run.hardware for run in found.head] == ["H200", "H200"]
    assert found.notes == ["1 of 3 head runs set aside: hardware H100"]


def test_the_newest_image_digest_wins():
    found = evidence([], [{"image_digest": "old"}, {"image_digest": "old"}, {"image_digest": "new"}])
    assert [run.image_digest for run in found.head] == ["new"]


def test_a_run_that_does_not_know_its_digest_cannot_join_two_that_differ():
    found = evidence([], [{"image_digest": "old"}, {"image_digest": "new"}, {}])
    assert [run.image_digest for run in found.head] == ["new", None]


def test_verified_runs_win_over_newer_imported_ones():
    found = evidence([], [{}, {"origin": "imported"}])
    assert [run.origin for run in found.head] == ["measured"]


def test_base_prefers_the_hardware_of_head():
    found = evidence([{"hardware": "H100"}, {"hardware": "H200"}], [{"hardware": "H100"}])
    assert ([run.hardware for run in found.base], found.comparable) == (["H100"], True)


def test_sides_on_different_hardware_are_not_comparable():
    found = evidence([{"hardware": "H100"}], [{"hardware": "H200"}])
    assert not found.comparable
    assert found.notes == ["no verdict, since the hardware differs: base H100, head H200"]


def test_a_new_digest_is_drift_under_one_tag_and_the_change_itself_under_two():
    base = [{"image": "engine:1", "image_digest": "a"}]
    assert not evidence(base, [{"image": "engine:1", "image_digest": "b"}]).comparable
    assert evidence(base, [{"image": "engine:2", "image_digest": "b"}]).comparable


def test_interleaved_pairs_are_lined_up_and_other_runs_set_aside():
    def side(name, ids):
        return [{"pairing": Pairing(id=pair, side=name)} for pair in ids]

    found = evidence([{}, *side("base", "abc")], side("head", "cba"))
    assert found.paired
    assert [run.pairing.id for run in found.base] == [run.pairing.id for run in found.head] == list("abc")
    assert found.notes == ["compared on 3 interleaved pairs; unpaired runs set aside: 1"]


def test_a_side_with_only_bad_runs_says_why():
    found = evidence([], [{"validity": "invalid", "reasons": ["2 requests failed"]}])
    assert (found.head, found.notes) == ([], ["a head result does not count: invalid: 2 requests failed"])
