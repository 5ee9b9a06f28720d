"""What a reader in another package may import. docs/readers.md describes each name."""

from govern.formats.configs import Malformed, WrittenConfig
from govern.formats.fields import Field
from govern.formats.files import InputFiles
from govern.formats.reader import FoundLayout, Reader
from govern.formats.sources import Sources
from govern.model.labels import Labels, Topology
from govern.model.launch import Hardware, Launch
from govern.model.load import NO_LIMIT, Load
from govern.model.origins import Origins
from govern.model.points import Point

__all__ = [
    "NO_LIMIT",
    "Field",
    "FoundLayout",
    "Hardware",
    "InputFiles",
    "Labels",
    "Launch",
    "Load",
    "Malformed",
    "Origins",
    "Point",
    "Reader",
    "Sources",
    "Topology",
    "WrittenConfig",
]
