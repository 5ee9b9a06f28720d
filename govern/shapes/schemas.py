"""Generate the JSON Schemas."""

import json

from pydantic import BaseModel

from govern.changelog.shapes import Changelog
from govern.formats.inferencex.shapes import Master
from govern.formats.srt_slurm.shapes import Recipe
from govern.results.records import Result, Revocation
from govern.shapes.settings import Settings

_SHAPES: dict[str, type[BaseModel]] = {
    "changelog": Changelog,
    "master": Master,
    "recipe": Recipe,
    "result": Result,
    "revocation": Revocation,
    "settings": Settings,
}


def schema_files() -> dict[str, str]:
    """The text of each file in schemas/."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | shape.model_json_schema(), indent=2) + "\n"
        for name, shape in _SHAPES.items()
    }
