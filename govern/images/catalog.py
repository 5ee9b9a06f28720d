"""The upstreams and families that govern knows: the built-in ones, and those of govern.toml."""

import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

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

    def read_from(self, source: str) -> "Upstream":
        """The same project, with its history where `--source` says."""
        return replace(self, url=source, branch=None, is_given=True)

    def __str__(self) -> str:
        return without_credentials(self.url)


class HostedProject(NamedTuple):
    host: str
    project: str
    """`owner/repo`."""


def hosted_at(url: str) -> HostedProject | None:
    """Where a git URL points, in lower case. None for a path."""
    found = re.fullmatch(
        r"(?:[a-z+]+://(?:[^/]*@)?|[^/@:]+@)([^/:]+)(?::[0-9]+/|[:/])(.+?)(?:\.git)?/?", url.lower()
    )
    if found is None:
        return None
    return HostedProject(found[1], found[2])


def locate(url: str, directory: Path) -> str:
    """A URL as it is, and a path made absolute. As for git, a colon before any slash makes a URL."""
    if re.match(r"[^/]+:", url):
        return url
    path = directory / Path(url).expanduser()
    return str(path.resolve())


class Catalog:
    def __init__(self, settings: ImageSettings, root: Path) -> None:
        builtin_text = Path(__file__).with_name("builtin.toml").read_text()
        builtin = ImageSettings.model_validate(tomllib.loads(builtin_text))

        self.upstreams: dict[str, Upstream] = {}
        for name, table in (builtin.upstreams | settings.upstreams).items():
            upstream = Upstream(
                name.lower(), locate(table.url, root), table.branch, tuple(table.commit_labels)
            )
            self.upstreams[upstream.name] = upstream

        # A link to a built-in upstream's home still means it, where settings fetch it from elsewhere.
        self._names_by_home = {hosted_at(table.url): name for name, table in builtin.upstreams.items()}
        for name, upstream in self.upstreams.items():
            self._names_by_home[hosted_at(upstream.url)] = name

        families = dict(settings.families)
        for name, family in builtin.families.items():
            families.setdefault(name, family)
        self.families = [self._family(name, family) for name, family in families.items()]

    def known_upstream(self, change: UpstreamChange) -> Upstream | None:
        project = change.project.lower()
        name = self._names_by_home.get(HostedProject(change.host, project), project)
        return self.upstreams.get(name)

    def upstream(self, changes: list[UpstreamChange], source: str | None = None) -> Upstream:
        """The one upstream that the changes belong to. With a source, their names are only labels."""
        if source:
            named = self.known_upstream(changes[0]) or Upstream(changes[0].project, source)
            return named.read_from(source)
        found = list(dict.fromkeys(map(self._upstream, changes)))
        if len(found) > 1:
            raise GovernError(
                f"the changes belong to {found[0].name} and {found[1].name}, but a tag names one commit",
                "ask about one upstream at a time",
            )
        return found[0]

    def upstream_for(self, family: Family, source: str | None = None) -> Upstream | None:
        """What a family is built from, where no change names it."""
        known = self.upstreams.get(family.upstream or "")
        if source is None:
            return known
        return (known or Upstream("upstream", source)).read_from(source)

    def upstream_of(self, image: Reference) -> str | None:
        """The name of the upstream that an image repository is built from, where a family says."""
        families = self.families_in(image)
        if not families:
            return None
        return families[0].upstream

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

    def family_to_follow(self, image: Reference) -> Family:
        """The nightlies that take over from the image, or else its own family."""
        return self.nightly_for(image) or self.family_of(image)

    def families_in(self, image: Reference) -> list[Family]:
        return [family for family in self.families if family.image.name == image.name]

    def _upstream(self, change: UpstreamChange) -> Upstream:
        known = self.known_upstream(change)
        if known:
            return known
        if "/" in change.project:
            return Upstream(change.project.lower(), f"https://{change.host}/{change.project.lower()}")
        raise GovernError(
            f"no upstream is named {change.project} (known: {', '.join(sorted(self.upstreams))})",
            f"write OWNER/REPO#N, pass --source, or add [images.upstreams.{change.project}] to govern.toml",
        )

    def _family(self, name: str, table: FamilySettings) -> Family:
        image = parse(table.image)
        if image is None or image.tag or image.digest:
            raise GovernError(
                f"govern.toml: images.families.{name}.image is {table.image!r}",
                "give an image repository with no tag, such as vllm/vllm-openai",
            )
        if table.upstream.lower() not in self.upstreams:
            raise GovernError(
                f"govern.toml: images.families.{name}.upstream names {table.upstream!r}, "
                "which is not defined",
                f"add [images.upstreams.{table.upstream}]",
            )
        upstream = table.upstream.lower()
        return Family(image, table.tag, upstream, table.keep, tuple(table.replaces), tuple(table.successors))
