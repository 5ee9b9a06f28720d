"""Read waivers: the prose that justifies an engine patch, and the front matter that excuses rules."""

import posixpath
import re
from datetime import date
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from govern.changelog.links import PENDING
from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.support.cache import Cache
from govern.yaml.read import read_content

WHAT, WHY, UPSTREAM, REMOVAL = PARTS = (
    "what is patched",
    "why the stock image cannot run the benchmark",
    "a link to the upstream pull request or issue",
    "the plan for removal",
)

_FIELDS = ("rules", "configs", "reason", "expires")
_NOT_A_WAIVER = r"(?i)template|readme|.*[_.-](?:zh|cn|ja|ko)(?:[_-]\w+)?"
_FRONT_MATTER = r"(?s)\A(\s*)---[ \t]*(\n.*?\n|\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)"
_LABEL = (
    r"(?m)^ {0,3}(?P<depth>#{1,6})[ \t]*(?=[^\d\s#]|\d+[.)、])(?P<heading>.{1,200})$"
    r"|^(?P<underlined>\S.{0,200})\n(?:={3,}|-{3,})[ \t]*$"
    r"|^(?:[-*+|] +|\d+[.)] +)?(?:\*\*(?P<bold>[^*\n]{1,80})\*\*"
    r"|(?P<plain>\w[\w /'\u2019]{0,60})[:\uff1a?|](?!//))"
)
# Headings are free-form. One that fits several parts belongs to the first.
_HEADINGS = {
    REMOVAL: r"remov|retire|sunset|\bexit\b|\bdrop|\bplan\b|expir|clean-?up|移除|删除|撤销|下线|计划",
    WHY: r"\bwhy\b|reason|rationale|justif|motivation|problem|为何|为什么|原因|理由",
    UPSTREAM: r"upstream|\blinks?\b|tracking|reference|上游|链接",
    WHAT: r"\bwhat\b|scope|summary|description|patched|^\W*(?:the )?(?:patch|change)(?:e?s)?\W*$"
    r"|内容|范围|修改",
}
_SENTENCES = {
    WHAT: r"\b(?:patch(?:es|ed)|we patch|appl(?:y|ies)|rewrites?|edits?|modif(?:y|ies)|changes|replaces?"
    r"|backports?|overwrites?|installs?)\b|修改|替换|应用|回移",
    WHY: r"\b(?:because|cannot|can['\u2019]t|unable|fails?|crash(?:es)?|hangs?|deadlocks?|lacks?"
    r"|broken|predates|does not|without (?:it|th))|无法|不能|因为|由于|崩溃",
    REMOVAL: r"\b(?:remov|retir|drop|delet|revert)\w*\b[^\n]{0,200}\b(?:once|when|after|as soon as|by)\b"
    r"|\b(?:once|when|after|as soon as)\b[^\n]{0,200}\b(?:remov|retir|drop|delet|revert)"
    r"|后.{0,80}(?:移除|删除)",
}
_LINK = (
    r"\w/[\w.-]+(?:/-)?/(?:(?:pulls?|issues|merge_requests)/(\d+)|commit/[0-9a-f]{7,40})\b|\w/[\w.-]+#(\d+)\b"
)
_BOILERPLATE = r"patches\s+the\s+pinned\s+(?:\S+\s+)?image"
_UNFILLED = (
    r"(?i)<(?!http)[^<>\n]*>|\b(?:tb[acd]|todo|fixme|x{3,}|n/a|none|placeholder|pending)\b|待定|待补充"
)


class Waiver(NamedTuple):
    path: str
    prose: str = ""
    """The text after the front matter, without comments. Its links are the upstream changes."""
    rules: tuple[str, ...] = ()
    configs: tuple[str, ...] = ()
    """Config keys or patterns."""
    reason: str = ""
    expires: date | None = None
    """The last day on which it holds."""
    fault: tuple[int, str] | None = None
    """The line and the reason, where it cannot be read."""

    @property
    def name(self) -> str:
        return posixpath.splitext(posixpath.basename(self.path))[0]

    @property
    def well_named(self) -> bool:
        return self.name == PENDING or (self.name.isascii() and self.name.isdecimal())

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < date.today()

    @property
    def is_for_patch(self) -> bool:
        """One that excuses rules is a patch's waiver too if it has the look of one."""
        return not self.rules or len(self.missing_parts()) <= len(PARTS) // 2

    def lists(self, config: str) -> bool:
        return any(fnmatchcase(config, pattern) for pattern in self.configs)

    def mentions(self, name: str) -> bool:
        """Whether the prose holds a config key or a file's name, whole."""
        return name in self.prose and bool(
            re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", self.prose, re.ASCII)
        )

    def missing_parts(self) -> list[str]:
        """Which of the four things that a patch's waiver must say are not there."""
        sections = _sections(self.prose)
        found = {part for part, text in sections if part and _says_something(text)}
        labelled = {part for part, _ in sections}
        loose = " ".join(" ".join(text for part, text in sections if not part).split())
        for part, cue in _SENTENCES.items():
            if part not in labelled and _has(cue, loose):
                found.add(part)
        found.discard(UPSTREAM)
        if self._links_upstream(sections):
            found.add(UPSTREAM)
        return [part for part in PARTS if part not in found]

    def _links_upstream(self, sections: list[tuple[str, str]]) -> bool:
        """A link to the waiver's own pull request is none. Under its heading, any numbered link will do."""
        if any(self.name not in numbers for numbers in re.findall(_LINK, self.prose, re.ASCII)):
            return True
        links = " ".join(text for part, text in sections if part == UPSTREAM)
        return _has(r"https?://\S+/[\w-]*\d|[a-z]#\d", links)


def read_waivers(cache: Cache, tree: Tree, folder: str) -> list[Waiver]:
    """Every waiver in the folder, also those that are misnamed. Templates and translations are left out."""
    waivers = []
    for path in tree.glob(f"{folder}/*.md"):
        if not re.fullmatch(_NOT_A_WAIVER, Waiver(path).name):
            try:
                waivers.append(parse_waiver(cache, path, tree.read(tree.resolve(path) or path)))
            except TooLarge as error:
                waivers.append(Waiver(path, fault=(1, error.cause)))
    return waivers


def parse_waiver(cache: Cache, path: str, content: bytes) -> Waiver:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        return Waiver(path, fault=(content.count(b"\n", 0, error.start) + 1, "it is not saved as UTF-8"))
    # Text that is pasted from a browser or a word processor has other line ends and spaces.
    text = re.sub(r"\r\n?", "\n", text)
    text = re.sub(r"[^\S\n\t]", " ", text)
    front = re.match(_FRONT_MATTER, text)
    if not front and re.match(rf"\s*---\s*(?:{'|'.join(_FIELDS)}):", text):
        return Waiver(path, fault=(1, "its front matter has no closing ---"))
    if front:
        text = text[front.end() :]
    waiver = Waiver(path, re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text))
    if not front:
        return waiver
    document = read_content(cache, (front[1] + front[2]).encode())
    if document.fault:
        return waiver._replace(
            fault=(document.fault[0], f"its front matter is not YAML: {document.fault[1]}")
        )
    for keys, line in document.duplicates:
        return waiver._replace(fault=(line, f"its front matter repeats {keys[-1]}"))
    try:
        return _with_fields(waiver, document.value or {})
    except ValueError as error:
        return waiver._replace(fault=(1, str(error)))


def _with_fields(waiver: Waiver, fields: Any) -> Waiver:
    if not isinstance(fields, dict):
        raise ValueError(f"its front matter must set {', '.join(_FIELDS)}")
    for name in fields:
        if name not in _FIELDS:
            raise ValueError(f"its front matter has {name}, which is not one of {', '.join(_FIELDS)}")
    rules, configs = _names(fields, "rules"), _names(fields, "configs")
    reason = " ".join(str(fields.get("reason") or "").split())
    if rules and not configs:
        raise ValueError("its front matter names rules but no configs")
    if rules and not _says_something(reason or re.sub(r"(?m)^#.*", "", waiver.prose)):
        raise ValueError("its front matter names rules but gives no reason")
    return waiver._replace(rules=rules, configs=configs, reason=reason, expires=_date(fields.get("expires")))


def _date(written: Any) -> date | None:
    if written is None:
        return None
    try:
        return date.fromisoformat(str(written))
    except ValueError:
        raise ValueError(f"expires is {written}, and must be a date written YYYY-MM-DD") from None


def _names(fields: dict[str, Any], field: str) -> tuple[str, ...]:
    names = fields.get(field) or []
    if not isinstance(names, list):
        names = [names]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{field} must be a list of names")
    return tuple(word for name in names for word in re.findall(r"[^\s,\uff0c、]+", name))


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE | re.ASCII))


def _says_something(text: str) -> bool:
    return any(character.isalpha() for character in re.sub(_UNFILLED, "", text))


def _sections(prose: str) -> list[tuple[str, str]]:
    """The text under each heading or label, with the part that it is about, or ""."""
    # A line of quoted code is no heading.
    prose = re.sub(r"(?ms)^```.*?(?:^```|\Z)", lambda code: code[0].replace("\n", " "), prose)
    sections, part, start = [], "", 0
    heading, depth = "", 0
    for label in re.finditer(_LABEL, prose):
        words = label["heading"] or label["underlined"] or label["bold"] or label["plain"]
        about = next((name for name, pattern in _HEADINGS.items() if _has(pattern, words)), "")
        if label["heading"] or label["underlined"]:
            level = len(label["depth"] or "##")
            is_title = not prose[: label.start()].strip() and _has("waiver|豁免", words)
            if is_title:
                about = ""
            # A heading under one that names a part is about that part too, unless it names another.
            if is_title or not (heading and level > depth):
                heading, depth = about, level
            about = about or heading
        elif not about or heading:
            continue
        sections.append((part, prose[start : label.start()]))
        part, start = about, label.end()
    sections.append((part, prose[start:]))
    # That the change patches the image is what every waiver's opening says. It is not what is patched.
    return [(part, re.sub(_BOILERPLATE, "", text)) for part, text in sections]
