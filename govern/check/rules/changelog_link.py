"""The rule on a new entry's pull request link."""

from collections.abc import Iterator

from govern.changelog.links import PENDING, is_pull_request
from govern.check.review import Review
from govern.check.rules import rule
from govern.model.faults import Fault
from govern.support import placeholders


@rule("changelog-link", "error")
def changelog_link(review: Review) -> Iterator[Fault]:
    """A new entry's `pr-link` is neither canonical nor an allowed placeholder.

    `changelog.link` in govern.toml gives the canonical form of a link. Without that setting, govern takes the
    form from recent entries. If you pass `--pr N`, the link's number must be N.

    Until the pull request has a number, write `XXX`, either alone or in place of the number. `govern
    changelog link N` fills it in later. At the merge stage `XXX` is an error too. At the draft stage any
    placeholder only warns.

    ```yaml
    pr-link: TBD                                              # fails
    pr-link: https://github.com/team/bench/pull/12/changes    # fails
    pr-link: XXX                                              # passes, until the merge stage
    pr-link: https://github.com/team/bench/pull/12            # passes
    ```
    """
    form = review.change.links
    fill = f"govern changelog link {review.pr or 'N'}"
    for entry in review.new_entries:
        link, number = entry.link, form.number(entry.link)
        soft = False
        if number is None:
            message = "a new entry has no pr-link"
            if link:
                message = f"pr-link {link} is not a canonical link or {PENDING}"
            canonical = form.link(review.pr or "N") or "the pull request's URL"
            hint = f"write {canonical}, or {PENDING} until there is a number"
            if form.template and is_pull_request(link):
                hint += "; if the repository has moved, set changelog.link in govern.toml"
            soft = review.stage == "draft" and bool(placeholders.in_value(link))
        elif number == PENDING and review.stage == "merge":
            message, hint = f"pr-link is still {PENDING}", fill
        elif number != PENDING and review.pr and number != str(review.pr):
            message, hint = f"pr-link names #{number}, and this is #{review.pr}", fill
        else:
            continue
        yield Fault(entry.changelog.path, entry.line_of(("pr-link",)), message, hint, soft=soft)
