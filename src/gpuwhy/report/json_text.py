"""JSON text. Importing `json` would add half to a probe's time, so only odd strings use it."""

from __future__ import annotations


def json_text(value: object, *, pretty: bool = False, indent: str = "\n") -> str:
    """Plain dicts, lists and scalars as ASCII JSON: one line, or indented for a terminal."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable() and '"' not in value and "\\" not in value:
            return f'"{value}"'
        import json

        return json.dumps(value).replace("\x7f", "\\u007f")
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)):
        return repr(value) if value - value == 0 else "null"  # JSON has no NaN or infinity
    if value is None:
        return "null"
    inner = indent + "  "
    if isinstance(value, dict):
        ends = "{}"
        parts = [
            f"{json_text(str(key))}: {json_text(item, pretty=pretty, indent=inner)}"
            for key, item in value.items()
        ]
    elif isinstance(value, list):
        ends = "[]"
        parts = [json_text(item, pretty=pretty, indent=inner) for item in value]
    else:
        raise TypeError(f"{type(value).__name__} has no JSON form")
    if pretty and parts:
        return ends[0] + inner + f",{inner}".join(parts) + indent + ends[1]
    return ends[0] + ", ".join(parts) + ends[1]
