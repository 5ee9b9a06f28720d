"""Generate the JSON Schemas."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from govern.changelog.shapes import ChangelogShape
from govern.formats.inferencex.shapes import MasterShape
from govern.formats.srt_slurm.shapes import RecipeShape
from govern.results.records import Result, Revocation
from govern.shapes.settings import SettingsShape

_SHAPES: dict[str, type[BaseModel]] = {
    "changelog": ChangelogShape,
    "master": MasterShape,
    "recipe": RecipeShape,
    "result": Result,
    "revocation": Revocation,
    "settings": SettingsShape,
}


class _PublishedNames(GenerateJsonSchema):
    """In the code, `RowShape` is told from the `Row` that is read. A schema has only the one, as `Row`."""

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(name).removesuffix("Shape")

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().model_schema(schema)
        described["title"] = described["title"].removesuffix("Shape")
        return described


def schema_files() -> dict[str, str]:
    """The text of each file in schemas/."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    files = {}
    for name, shape in _SHAPES.items():
        schema = dialect | shape.model_json_schema(schema_generator=_PublishedNames)
        files[f"{name}.schema.json"] = json.dumps(schema, indent=2) + "\n"
    return files
