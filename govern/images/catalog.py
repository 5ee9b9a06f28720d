"""The upstreams and families that govern knows: the built-in ones, and those of govern.toml."""

import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from govern.images.changes import UpstreamChange, without_credentials
from govern.images.families import Family, infer, match
from govern.images.settings import FamilySettings, ImageSettings
from govern.model.reference import Reference, parse
from govern.support.errors import GovernError


@dataclass(frozen=True)
class Upstream:
    name: str
    url: str
    """A git URL or an absolute path."""
    branch: str | None = None
    commit_labels: tuple[str, ...] = ()
    is_given: bool = False
    """Whether `--source` gave the URL, so that the name is only a label and GitHub is not asked."""

    def __str__(self) -> str:
        return without_credentials(self.url)


def hosted_at(url: str) -> tuple[str, str] | None:
    """The host and `owner/repo` of a git URL, in lower case. None for a path."""
    found = re.fullmatch(
        r"(?:[a-z+]+://(?:[^/]*@)?|[^/@:]+@)([^/:]+)(?::[0-9]+/|[:/])(.+?)(?:\.git)?/?", url.lower()
    )
    return (found[1], found[2]) if found else None


def locate(url: str, directory: Path) -> str:
    """A URL as it is, and a path made absolute. As for git, a colon before any slash makes a URL."""
    return url if re.match(r"[^/]+:", url) else str((directory / Path(url).expanduser()).resolve())


class Catalog:
    def __init__(self, settings: ImageSettings, root: Path) -> None:
        builtin = ImageSettings.model_validate(
            tomllib.loads(Path(__file__).with_name("builtin.toml").read_text())
        )
        self.upstreams = {
            name.lower(): Upstream(name.lower(), locate(row.url, root), row.branch, tuple(row.commit_labels))
            for name, row in (builtin.upstreams | settings.upstreams).items()
        }
        self._homes = {hosted_at(row.url): name for name, row in builtin.upstreams.items()} | {
            hosted_at(upstream.url): name for name, upstream in self.upstreams.items()
        }
        inherited = {name: row for name, row in builtin.families.items() if name not in settings.families}
        self.families = [self._family(name, row) for name, row in (settings.families | inherited).items()]

    def known_upstream(self, change: UpstreamChange) -> Upstream | None:
        project = change.project.lower()
        return self.upstreams.get(self._homes.get((change.host, project), project))

    def upstream(self, changes: list[UpstreamChange], source: str | None = None) -> Upstream:
        """The one upstream that the changes belong to. With a source, their names are only labels."""
        if source:
            named = self.known_upstream(changes[0]) or Upstream(changes[0].project, source)
            return replace(named, url=source, branch=None, is_given=True)
        found = list(dict.fromkeys(map(self._upstream, changes)))
        if len(found) > 1:
            raise GovernError(
                f"the changes belong to {found[0].name} and {found[1].name}, but a tag names one commit",
                "ask about one upstream at a time",
            )
        return found[0]

    def upstream_of(self, image: Reference) -> str | None:
        """The name of the upstream that an image repository is built from, where a family says."""
        return next((family.upstream for family in self.families_in(image)), None)

    def family_of(self, image: Reference) -> Family:
        """The family of a tagged image: a known one, or else the one that its tag's shape implies."""
        tag = image.tag or "latest"
        for family in self.families_in(image):
            if match(family.pattern, tag) is not None:
                return family.spelled(image)
        return Family(image, infer(tag), self.upstream_of(image)).spelled(image)

    def nightly_for(self, image: Reference) -> Family | None:
        """The known family that takes over from a release, a floating tag, or no tag."""
        for family in self.families_in(image):
            if image.tag is None or any(match(old, image.tag) is not None for old in family.replaces):
                return family.spelled(image)
        return None

    def families_in(self, image: Reference) -> list[Family]:
        return [family for family in self.families if family.image.name == image.name]

    def _upstream(self, change: UpstreamChange) -> Upstream:
        if known := self.known_upstream(change):
            return known
        if "/" in change.project:
            return Upstream(change.project.lower(), f"https://{change.host}/{change.project.lower()}")
        raise GovernError(
            f"no upstream is named {change.project} (known: {', '.join(sorted(self.upstreams))})",
            f"write OWNER/REPO#N, pass --source, or add [images.upstreams.{change.project}] to govern.toml",
        )

    def _family(self, name: str, row: FamilySettings) -> Family:
        image = parse(row.image)
        if image is None or image.tag or image.digest:
            raise GovernError(
                f"govern.toml: images.families.{name}.image is {row.image!r}",
                "give an image repository with no tag, such as vllm/vllm-openai",
            )
        if row.upstream.lower() not in self.upstreams:
            raise GovernError(
                f"govern.toml: images.families.{name}.upstream names {row.upstream!r}, which is not defined",
                f"add [images.upstreams.{row.upstream}]",
            )
        return Family(image, row.tag, row.upstream.lower(), row.keep, tuple(row.replaces))
