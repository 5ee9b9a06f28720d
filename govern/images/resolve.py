"""Answer a question about images for each family, at once or by waiting for its build."""

import time
from dataclasses import replace

from govern.images.answer import Answer, ImageQuestion
from govern.images.build_search import BuildSearch
from govern.images.families import Family
from govern.images.merges import find_merge
from govern.images.session import ImageSession
from govern.images.stopped import stop_of
from govern.images.web import Unreachable
from govern.support.words import duration

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 300.0


def resolve(session: ImageSession, question: ImageQuestion, families: list[Family]) -> list[Answer]:
    # Tags first: a build published after the fetch would name a commit that the mirror lacks.
    for family in families:
        session.tags(family.image)
    contains = [find_merge(session, question.upstream, change) for change in question.contains]
    without = [find_merge(session, question.upstream, change) for change in question.without]
    unmerged = [proof for proof in contains if proof.commit is None]
    if unmerged:
        reason = "; ".join(proof.remark for proof in unmerged)
        may_come = all(proof.state != "closed" for proof in unmerged)
        return [
            Answer("not-merged", family, reason, contains, without, may_come=may_come) for family in families
        ]
    answers = [BuildSearch(session, question, family, contains, without).answer() for family in families]
    return [_with_stop(session, question, answer) for answer in answers]


def _with_stop(session: ImageSession, question: ImageQuestion, answer: Answer) -> Answer:
    """No build is on its way in a family that has stopped."""
    if answer.status != "not-built":
        return answer
    stop = stop_of(session, answer.family, question.upstream)
    if stop is None:
        return answer
    if not stop.is_certain:
        return replace(answer, warnings=[*answer.warnings, stop.text])
    return replace(answer, reason=f"{answer.reason.removesuffix(' yet')}: {stop.text}", may_come=False)


def wait_for(
    session: ImageSession, question: ImageQuestion, families: list[Family], seconds: float
) -> list[Answer]:
    """Ask less and less often, until each family has its build, never will, or time is up."""
    deadline = time.monotonic() + seconds
    answers = resolve(session, question, families)
    pause = FIRST_PAUSE
    while True:
        missing = [answer for answer in answers if answer.status != "found"]
        if not missing or not all(answer.may_come for answer in missing):
            return answers
        left = deadline - time.monotonic()
        if left <= 0:
            return [_given_up(answer, seconds) for answer in answers]
        pause = min(pause * 1.5, LONGEST_PAUSE, left)
        state = f"{missing[0].status}: {missing[0].reason}"
        session.progress(f"{state}; asking again in {duration(pause)}, {duration(left)} left")
        time.sleep(pause)
        session.forget()
        try:
            answers = resolve(session, question, families)
        except Unreachable as error:
            if time.monotonic() >= deadline:
                raise
            session.progress(error.cause)


def _given_up(answer: Answer, seconds: float) -> Answer:
    if answer.status == "found":
        return answer
    return replace(answer, warnings=[*answer.warnings, f"gave up waiting after {duration(seconds)}"])
