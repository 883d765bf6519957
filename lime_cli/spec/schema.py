"""The JSON Schema and the option reference, both made from the options themselves.

`python -m lime_cli.spec.schema` prints the reference.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from lime_cli.spec import limits
from lime_cli.spec.base import Section
from lime_cli.spec.connection import Connection
from lime_cli.spec.files import SpecFile
from lime_cli.spec.shapes import Shape

_KINDS = {str: "text", int: "integer", float: "number", bool: "boolean", Connection: "URL"}


class _ForEditors(GenerateJsonSchema):
    """Adds the short forms that the reader accepts."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> dict[str, Any]:
        # An editor reads the class 1 as a number and the level NO as false; the reader keeps them as text.
        return {**super().str_schema(schema), "type": ["string", "number", "boolean"]}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        full = super().model_schema(schema)
        if not (key := schema["cls"].shorthand):
            return full
        short = {name: value for name, value in full["properties"][key].items() if name != "default"}
        return {"description": full["description"], "anyOf": [full, short]}


def json_schema() -> dict[str, Any]:
    schema = _with_single_items(SpecFile.model_json_schema(schema_generator=_ForEditors))
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["extends"]}]
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "lime-cli spec"}


def _with_single_items(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_single_items(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {name: _with_single_items(value) for name, value in node.items()}
    if not node.pop("orSingle", False):
        return node
    notes = {name: node.pop(name) for name in ("description", "default") if name in node}
    return {**notes, "anyOf": [node, node["items"]]}


def option_reference() -> str:
    """The text of docs/options.md."""
    titles = {section: title for title, section in _sections(SpecFile, "", {})}
    sections = (line for section in titles for line in _description(section, titles))
    return "\n".join([_PREAMBLE, *sections, _LIMITS.format(limits=limits)])


def _sections(
    section: type[Section], key: str, seen: dict[type[Section], str]
) -> Iterator[tuple[str, type[Section]]]:
    yield (f"`{key}`" if key else "Top level"), section
    for name, shape in Shape.of(section).keys.items():
        inner, suffix = (shape.entry, ".NAME") if shape.entry else (shape, "")
        if (child := inner.section or (inner.item and inner.item.section)) and child not in seen:
            seen[child] = f"{key}.{name}{suffix}".lstrip(".")
            yield from _sections(child, seen[child], seen)


def _description(section: type[Section], titles: dict[type[Section], str]) -> Iterator[str]:
    short = f" A bare value stands for `{section.shorthand}`." if section.shorthand else ""
    yield f"## {titles[section]}\n\n{section.__doc__}{short}\n"
    if wider := next((other for other in titles if section in other.__bases__), None):
        added = [
            field.alias for name, field in wider.model_fields.items() if name not in section.model_fields
        ]
        yield f"It takes the keys of {titles[wider]}, apart from these: `{'`, `'.join(map(str, added))}`.\n"
        return
    yield "| Key | Value (default) | Meaning |\n|---|---|---|"
    for field in section.model_fields.values():
        meaning = " ".join((field.description or "").split())
        yield f"| `{field.alias}` | {_forms(Shape.of(field.annotation))}{_default(field)} | {meaning} |"
    yield ""


def _forms(shape: Shape) -> str:
    forms = ["path"] if shape.is_path else [_KINDS[member] for member in shape.members if member in _KINDS]
    forms += [f"`{word}`" for word in shape.keywords]
    forms += ["section"] if shape.section else []
    forms += [f"[{_forms(shape.item)}]"] if shape.item else []
    forms += [f"{{name: {_forms(shape.entry)}}}"] if shape.entry else []
    return ", ".join(forms)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return " (required)"
    value = field.get_default(call_default_factory=True)
    value = value[0] if isinstance(value, list) and value else value
    if not isinstance(value, str | int | float):
        return ""
    return f" (`{str(value).lower() if isinstance(value, bool) else value}`)"


_PREAMBLE = """\
<!-- Made by `make docs` from lime_cli/spec. Edit the options there. -->
# Options

- Keys, keywords and column names match in any case. An unknown, repeated or ineffective key is an error.
- Below, `[text]` is a list and `{name: text}` a mapping. A list of one item may be written as the item.
- Paths are relative to the spec, or with `--set` and `--out` to the working folder. They may hold
  [environment variables](data.md#deployed-specs).
- `--set KEY=VALUE` takes dotted keys, with list positions from 0: `--set input.0.min=0`,
  `--set 'data.rows=[3, 8]'`. An empty value removes the key. `--set data=new.csv` changes only the path.
- For completion in an editor, save `lime-cli schema > schema.json` and start the spec with
  `# yaml-language-server: $schema=schema.json`.
"""

_LIMITS = """\
## Limits

Input past a limit is refused before any work.

| What | At most |
|---|---|
| Size of a spec | {limits.SPEC_BYTES:,} bytes |
| Nesting | {limits.SPEC_DEPTH} levels |
| YAML aliases | {limits.SPEC_ALIASES} |
| Values, once aliases are expanded | {limits.SPEC_VALUES:,} |
| `sampleSize` | {limits.SAMPLE_SIZE:,} |
| `sampleSize` x inputs | {limits.SAMPLE_CELLS:,} |
| Terms of a tabular surrogate: one for an interval input, up to 23 for a nominal one | {limits.TERMS:,} |
| Widths in `diagnostics.kernelSweep` | {limits.SWEEP_WIDTHS} |
| Rows that `diagnostics.samples` writes | {limits.SAMPLED_ROWS:,} |
| Points on a curve | {limits.GRID_POINTS:,} |
| `partialDependence.clusters` | {limits.CLUSTERS} |
| `reasons.orderings` | {limits.ORDERINGS:,} |
"""

if __name__ == "__main__":
    sys.stdout.write(option_reference())
