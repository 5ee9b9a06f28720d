import pytest

from govern.support.errors import GovernError

REVISION = "org.opencontainers.image.revision"


def test_the_proof_names_the_merge_the_build_and_the_build_before(engine):
    engine.build()
    before = engine.land("Tidy (#1)")
    previous = engine.build()
    merge = engine.land("Fix (#2)")
    built = engine.land("More (#3)")
    tag, digest = engine.build(), engine.digest
    engine.land("Later (#4)")
    engine.build()
    answer = engine.ask(2)
    assert (answer["status"], answer["tag"], answer["digest"], answer["commit"]) == (
        "found",
        tag,
        digest,
        built,
    )
    assert answer["previous"] == {"tag": previous, "commit": before}
    assert (answer["contains"][0]["merge_commit"], answer["contains"][0]["evidence"]) == (merge, "ancestry")
    assert (answer["first"], answer["warnings"]) == (True, [])


def test_first_is_not_claimed_without_an_older_build(engine):
    engine.land("Fix (#2)")
    engine.build()
    answer = engine.ask(2)
    assert (answer["status"], answer["first"], answer["previous"]) == ("found", False, None)
    assert "oldest still published" in answer["reason"]


def test_a_later_date_does_not_beat_ancestry(engine):
    old = engine.git("rev-parse", "HEAD")
    engine.land("Fix (#2)")
    engine.build("nightly-20260803-{short}", at=old)
    assert engine.ask(2, like="nightly-20260101-abcdef12")["status"] == "not-built"
    engine.build("nightly-20260805-{short}")
    first = engine.build("nightly-20260804-{short}")
    answer = engine.ask(2, like="nightly-20260101-abcdef12")
    assert (answer["tag"], answer["previous"]["commit"]) == (first, old)


def test_several_changes_need_one_build_with_all(engine):
    engine.land("One (#1)")
    engine.build()
    second = engine.land("Two, rebased with no number")
    assert engine.ask(1, second[:9])["status"] == "not-built"
    tag = engine.build()
    assert engine.ask(1, second[:9])["tag"] == tag
    assert engine.ask(1, 99)["status"] == engine.ask("0123abc")["status"] == "not-merged"


def test_a_regression_is_excluded_until_it_is_reverted(engine):
    bad = engine.land("Regress (#1)")
    engine.land("Fix (#2)")
    with_both = engine.build()
    answer = engine.ask(2, without=[1])
    assert (answer["status"], answer["reason"]) == (
        "not-built",
        "every build with engine#2 also has engine#1",
    )
    engine.land('Revert "Regress (#1)" (#3)', f"This reverts commit {bad}.")
    clean = engine.build()
    assert engine.ask(2, without=[1])["tag"] == clean
    unknown = engine.ask(2, without=[77])
    assert unknown["tag"] == with_both
    assert "--without engine#77 excludes nothing" in unknown["warnings"][0]


@pytest.mark.parametrize("subject", ["Fix (#7) (#8)", "Follow up on #7 (#8)", "Fix (#70)", "Fix (#7) again"])
def test_a_number_in_another_subject_is_not_that_pull_request(engine, subject):
    engine.land(subject, "Closes (#7)")
    engine.build()
    assert engine.ask(7)["status"] == "not-merged"


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("Revert the cache (#3)", "This reverts commit {sha}."),
        ("Back out the cache (#3)", "This reverts commit {short}."),
        ('Revert "[Core] Add a cache (#2)" (#3)', ""),
        ('Revert "[Core] Add a cache" (#3)', ""),
        ('[CI] Revert "[Core] Add a cache" (#2) (#3)', ""),
        ("[Revert] [Core] Add a cache (#2) (#3)", ""),
        ("revert: PR #1 and #2 (#3)", ""),
        ("Revert an earlier change (#3)", "Reverts team/engine#2"),
    ],
)
def test_a_revert_is_noticed_by_hash_number_or_title(engine, subject, body):
    sha = engine.land("[Core] Add a cache (#2)")
    revert = engine.land(subject, body.format(sha=sha, short=sha[:8]))
    engine.build()
    answer = engine.ask(2)
    assert (answer["status"], answer["contains"][0]["reverted_by"]) == ("reverted", [revert])


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("Add a scheduler (#3)", "* wip\n\nThis reverts commit {sha}."),
        ("Partially revert #2 (#3)", ""),
        ("Revert the workaround that #2 made needless (#3)", ""),
    ],
)
def test_a_doubtful_revert_only_warns(engine, subject, body):
    sha = engine.land("Add a cache (#2)")
    engine.land(subject, body.format(sha=sha))
    tag = engine.build()
    answer = engine.ask(2)
    assert answer["tag"] == tag
    (warning,) = answer["warnings"]
    assert "may revert part of engine#2" in warning


def test_a_build_from_before_the_revert_is_found_with_a_warning(engine):
    engine.land("Add a cache (#2)")
    tag = engine.build()
    engine.land('Revert "Add a cache (#2)" (#3)')
    engine.build()
    answer = engine.ask(2)
    assert answer["tag"] == tag
    assert "later reverted on main by #3" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("subject", "body", "evidence"),
    [
        ('Revert "Revert "Add a cache (#2)"" (#4)', "", "ancestry"),
        ('Reapply "Add a cache (#2)" (#4)', "This reverts commit {revert}.", "ancestry"),
        ("Reland the cache (#4)", "This reverts commit {sha}.\nThis reverts commit {revert}.", "ancestry"),
        ('Reland "Add a cache (#2)" (#4)', "", "reland"),
        ("[Core] Re-land #2 with a fix (#4)", "", "reland"),
    ],
)
def test_a_reland_brings_the_change_back_until_it_is_reverted_too(engine, subject, body, evidence):
    sha = engine.land("Add a cache (#2)")
    revert = engine.land('Revert "Add a cache (#2)" (#3)')
    lacking = engine.build()
    reland = engine.land(subject, body.format(sha=sha, revert=revert))
    waiting = engine.ask(2)
    assert waiting["status"] == "reverted"
    assert "relanded by #4" in waiting["warnings"][0]
    tag = engine.build()
    answer = engine.ask(2)
    assert (answer["tag"], answer["previous"]["tag"]) == (tag, lacking)
    assert answer["contains"][0]["evidence"] == evidence
    engine.land("Revert again (#5)", f"This reverts commit {reland}.")
    engine.build()
    engine.registry.untag(engine.repository, tag)
    assert engine.ask(2)["status"] == "reverted"


def test_a_reland_in_prose_is_only_a_hint(engine):
    engine.land("Add a cache (#2)")
    engine.land('Revert "Add a cache (#2)" (#3)')
    engine.land("Fix the race and reland what #3 took out (#4)")
    engine.build()
    answer = engine.ask(2)
    assert answer["status"] == "reverted"
    assert "may reland engine#2" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("kept_parent", "statuses"), [(1, ["found", "reverted"]), (2, ["reverted", "found"])]
)
def test_reverting_a_merge_spares_the_parent_that_it_goes_back_to(engine, kept_parent, statuses):
    engine.git("branch", "topic")
    for number, branch in enumerate(["main", "topic"], start=1):
        engine.git("switch", "-q", branch)
        engine.write(f"{branch}.txt", "work\n")
        engine.commit(f"Work on {branch} (#{number})")
    engine.git("switch", "-q", "main")
    engine.git("merge", "-q", "--no-edit", "topic")
    engine.git("revert", "--no-edit", "--mainline", kept_parent, "HEAD")
    engine.build()
    assert [engine.ask(number)["status"] for number in (1, 2)] == statuses


def test_reverting_a_merge_undoes_its_commits(engine):
    engine.git("switch", "-q", "-c", "topic")
    inner = engine.land("Add a cache")
    engine.git("switch", "-q", "main")
    engine.git("merge", "-q", "--no-ff", "-m", "Merge pull request #2 from team/topic", "topic")
    merge = engine.git("rev-parse", "HEAD")
    tag = engine.build()
    assert engine.ask(2)["tag"] == engine.ask(inner)["tag"] == tag
    engine.land("Revert the merge (#3)", f"This reverts commit {merge}, reversing changes.")
    engine.build()
    engine.registry.untag(engine.repository, tag)
    assert engine.ask(2)["status"] == engine.ask(inner)["status"] == "reverted"


@pytest.mark.parametrize(
    ("subject", "body"), [("Fix (#2)", ""), ("Backport the fix", "(cherry picked from commit {sha})")]
)
def test_a_cherry_pick_is_weaker_evidence(engine, subject, body):
    sha = engine.land("Fix (#2)")
    engine.git("switch", "-q", "-c", "release", "HEAD~")
    engine.land("Prepare the release")
    copy = engine.land(subject, body.format(sha=sha))
    picked = engine.build()
    answer = engine.ask(2)
    assert (answer["tag"], answer["contains"][0]["evidence"]) == (picked, "cherry-pick")
    assert answer["contains"][0]["via"] == copy
    assert any("weaker evidence" in warning for warning in answer["warnings"])
    proven = engine.build(at="main")
    answer = engine.ask(2)
    assert (answer["tag"], answer["contains"][0]["evidence"]) == (proven, "ancestry")
    assert answer["warnings"] == [f"the earlier {picked} has it too, but only as a cherry-pick"]


def test_a_pull_request_on_another_branch_is_not_merged(engine):
    engine.git("switch", "-q", "-c", "release")
    sha = engine.land("Fix (#2)")
    engine.build()
    assert engine.ask(2)["status"] == "not-merged"
    assert engine.ask(sha)["contains"][0]["state"] == "merged-elsewhere"


def test_a_release_is_placed_by_its_git_tag(engine):
    engine.git("tag", "v0.9.0")
    engine.land("Fix (#2)")
    engine.git("tag", "-a", "-m", "Release", "v0.10.0")
    for tag in ("v0.9.0", "v0.10.0", "v0.10.0-cu130"):
        engine.build(tag)
    answer = engine.ask(2, like="v0.9.0")
    assert (answer["tag"], answer["commit_from"], answer["previous"]["tag"]) == (
        "v0.10.0",
        "git-tag",
        "v0.9.0",
    )


def test_a_dated_tag_takes_its_commit_from_the_label(engine):
    engine.build("nightly_202608011400", labels={REVISION: engine.git("rev-parse", "HEAD")})
    sha = engine.land("Fix (#2)")
    engine.build("nightly_202608021400", labels={REVISION: sha}, platforms=["unknown", "arm64", "amd64"])
    digest = engine.digest
    engine.build("nightly_202608031400", labels={REVISION: engine.land("More (#3)")})
    answer = engine.ask(2, like="nightly_202601010000")
    assert (answer["tag"], answer["digest"], answer["commit"]) == ("nightly_202608021400", digest, sha)
    assert (answer["commit_from"], answer["first"]) == ("label", True)


@pytest.mark.parametrize("labels", [None, {REVISION: "unknown"}, {REVISION: "b" * 40}])
def test_a_date_alone_is_never_a_guess(engine, labels):
    engine.land("Fix (#2)")
    engine.build("nightly_209901011400", labels=labels)
    answer = engine.ask(2, like="nightly_202601010000")
    assert (answer["status"], answer["tag"]) == ("unknown", None)
    assert answer["warnings"][0].startswith("commit unknown for nightly_209901011400")


def test_an_unlabelled_build_matters_only_if_it_is_new_enough(engine):
    engine.build("nightly_202001011400")
    engine.build("nightly_202002011400", labels={REVISION: engine.git("rev-parse", "HEAD")})
    sha = engine.land("Fix (#2)")
    assert engine.ask(2, like="nightly_202601010000")["status"] == "not-built"
    engine.build("nightly_209901011400")
    assert engine.ask(2, like="nightly_202601010000")["status"] == "unknown"
    engine.build("nightly_209901021400", labels={REVISION: sha})
    answer = engine.ask(2, like="nightly_202601010000")
    assert (answer["tag"], answer["first"]) == ("nightly_209901021400", False)


@pytest.mark.parametrize(("created", "status"), [(None, "unknown"), ("2020-01-01T00:00:00Z", "not-built")])
def test_a_commit_that_upstream_lacks_is_not_read_as_no(engine, created, status):
    engine.build()
    engine.land("Fix (#2)")
    engine.build(f"nightly-{'b' * 40}", created=created)
    assert engine.ask(2)["status"] == status


@pytest.mark.parametrize("like", ["nightly", None, "nightly-cb810483"])
def test_a_floating_missing_or_shortened_tag_finds_the_family(engine, like):
    engine.land("Fix (#2)")
    engine.build("nightly-rocm100-{sha}")
    engine.land("More (#3)")
    engine.build("nightly")
    tag = engine.build()
    assert engine.ask(2, like=like)["tag"] == tag


def test_a_tag_that_can_move_is_found_with_a_warning(engine):
    engine.build("kimi-k3", labels={REVISION: engine.land("Fix (#2)")})
    answer = engine.ask(2, like="kimi-k3")
    assert (answer["tag"], answer["first"]) == ("kimi-k3", False)
    assert answer["warnings"] == ["the tag kimi-k3 can move to another build, so pin its digest"]


def test_an_unclear_or_empty_family_is_refused(engine):
    engine.land("Fix (#2)")
    engine.build("cuda-{sha}")
    engine.build("rocm-{sha}")
    with pytest.raises(GovernError, match=r"it has: cuda-\{commit\}, rocm-\{commit\}"):
        engine.ask(2, like=None)
    with pytest.raises(GovernError, match=r"fits nightly-\{commit\}"):
        engine.ask(2)
