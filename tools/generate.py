"""Rewrite the files that are generated from the code: run `python tools/generate.py` in a checkout."""

from pathlib import Path

from govern.shapes.schemas import schema_files

TOP = Path(__file__).parents[1]


def generated() -> dict[Path, str]:
    return {TOP / "schemas" / name: text for name, text in schema_files().items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
