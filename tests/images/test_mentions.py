"""How people word a revert."""

import pytest

from govern.images.effect import EffectTracer
from govern.images.history import UpstreamHistory, read_log

TITLE = "[Core] Speed up the `fused` kernel on TPU (#12)"


def reverts(*messages, of=1):
    """Whether the last message takes out commit number `of`, counting from 1."""
    log = ""
    for number, message in enumerate(messages, start=1):
        parent = f"{number - 1:040x}" if number > 1 else ""
        subject, _, body = message.partition("\n")
        log += f"{number:040x} {number} {parent}\n{subject}\n{body}\0"
    history = UpstreamHistory(read_log(log.encode()), "main", f"{len(messages):040x}", {})
    return not EffectTracer(history).effect(history.commits[of - 1]).carrier_in(history.tip)


@pytest.mark.parametrize(
    "message",
    [
        f'Revert "{TITLE} (#20)',
        'Revert "[Core] Speed up the `fused` kernel on TPU (#20)',
        'Revert "[Core] Speed up the `fused` ker… (#20)',
        'Revert "[Core] Speed up the `fused` ker..." (#20)',
        'Revert "Speed up the `fused` kernel on TPU" (#20)',
        'Revert "Speed up the fused kernel on TPU #12" (#20)',
        "[Core] Revert speed up the `fused` kernel on TPU (#20)",
        f'Temporarily revert "{TITLE}" (#20)',
        "[misc] Revert # 12 (#20)",
        "[TPU][Test] Rollback PR-12. (#20)",
        "Revert https://github.com/example/engine/pull/12 (#20)",
        "Revert the fused kernel #12 (#20)",
        f'Merge pull request #20 from example/undo\nRevert "{TITLE}"',
        f"Kernel revert (#20)\nThis reverts commit {1:040x}.",
    ],
)
def test_a_revert_is_recognised_however_it_was_edited(message):
    assert reverts(TITLE, "Other work (#13)", message)


@pytest.mark.parametrize(
    "message",
    [
        "Revert the fused kernel in #12 (#20)",
        "Revert the logging change #12 (#20)",
        "Revert the workaround (#12) (#20)",
        "Revert #123 (#20)",
        "Revert to the previous kernel on TPU (#20)",
        'Revert "[Docs] Speed up the `fused` kernel on TPU" (#20)',
        'Revert "[Core] Speed… (#20)',
        'Revert "Speed up the `fused` kernel" (#20)',
        f'Partially revert "{TITLE}" (#20)',
    ],
)
def test_a_part_a_citation_or_another_title_is_no_revert(message):
    assert not reverts(TITLE, "Other work (#13)", message)


def test_a_cut_title_that_fits_two_changes_reverts_neither():
    messages = (
        "Tune the kernel for TPU (#1)",
        "Tune the kernel for ROCm (#2)",
        'Revert "Tune the kernel… (#3)',
    )
    assert not reverts(*messages, of=1) and not reverts(*messages, of=2)


def test_a_number_that_a_fork_uses_again_means_the_later_change():
    messages = ("Upstream's work (#7)", "The fork's work (#7)", "Revert #7 (#8)")
    assert (reverts(*messages, of=1), reverts(*messages, of=2)) == (False, True)


def test_a_merge_commit_is_known_by_its_pull_requests_title():
    assert reverts("Merge pull request #5 from a/b\nFix the latency.", 'Revert "Fix the latency. " (#6)')
