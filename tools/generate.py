"""Rewrite the files that are generated from the code: run `python tools/generate.py` in a checkout."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from govern.check.rules import all_rules
from govern.cli import govern
from govern.settings.load import settings_for
from govern.shapes.schemas import schema_files

TOP = Path(__file__).parents[1]
MARK = "<!-- Everything below is written by tools/generate.py. -->\n"


def generated() -> dict[Path, str]:
    schemas = schema_files()
    files = {TOP / "schemas" / name: text for name, text in schemas.items()}
    settings = json.loads(schemas["settings.schema.json"])
    defaults = settings_for(None, {"preset": "none"}).values
    pages = {
        "rules.md": rules(),
        "commands.md": commands(
            govern, click.Context(govern, info_name="govern", terminal_width=110, **govern.context_settings)
        ),
        "settings.md": tables(settings, settings["$defs"], "", defaults),
    }
    for name, blocks in pages.items():
        path = TOP / "docs" / name
        introduction = path.read_text(encoding="utf-8").partition(MARK)[0]
        files[path] = f"{introduction}{MARK}\n" + "\n\n".join(blocks) + "\n"
    return files


def rules() -> Iterator[str]:
    found = all_rules().values()
    rows = [f"| [`{rule.id}`](#{rule.id}) | {rule.severity} | {rule.summary} |" for rule in found]
    yield "\n".join(["| Rule | Default | Fires when |", "|---|---|---|", *rows])
    for rule in found:
        yield from (f"## {rule.id}", f"*{rule.standing.capitalize()}.* {rule.manual}")


def commands(command: click.Command, context: click.Context) -> Iterator[str]:
    yield from (f"## {context.command_path}", f"```\n{command.get_help(context)}\n```")
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        inner = command.get_command(context, name)
        if not inner.hidden:
            yield from commands(inner, click.Context(inner, context, info_name=name))


def tables(shape: dict[str, Any], definitions: dict[str, Any], name: str, defaults: Any) -> Iterator[str]:
    """One table of fields for this TOML table, then its sub-tables."""
    rows, inner = [], []
    for field, schema in shape["properties"].items():
        option = next(option for option in schema.get("anyOf", [schema]) if option.get("type") != "null")
        path = f"{name.strip('[]')}.{field}".lstrip(".")
        default = defaults.get(field, schema.get("default")) if isinstance(defaults, dict) else None
        nested = {
            f"[{path}]": option,
            f"[[{path}]]": option.get("items"),
            f"[{path}.NAME]": option.get("additionalProperties"),
        }
        references = {
            title: part["$ref"] for title, part in nested.items() if isinstance(part, dict) and "$ref" in part
        }
        inner += [(title, definitions[ref.rpartition("/")[2]], default) for title, ref in references.items()]
        if not references:
            shown = "required" if field in shape.get("required", ()) else default_text(default)
            rows.append(f"| `{field}` | {shown} | {' '.join(schema.get('description', '').split())} |")
    yield from (f"## {f'`{name}`' if name else 'Top level'}", inspect.cleandoc(shape.get("description", "")))
    yield "\n".join(["| Field | Default | Meaning |", "|---|---|---|", *rows])
    for title, table, default in inner:
        yield from tables(table, definitions, title, default if isinstance(default, dict) else {})


def default_text(value: Any) -> str:
    if value in (None, "", [], {}):
        return ""
    text = json.dumps(value, separators=(", ", " = "))
    return f"`{text}`" if len(text) < 60 else "see the schema"


@click.command()
@click.option("--check", is_flag=True, help="Only list the files that are out of date.")
def main(check: bool) -> None:
    for path, text in generated().items():
        if not check:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            click.echo(path.name)


if __name__ == "__main__":
    main()
