"""A tool's arguments: how they are described to a model, and what is made of those that it sends."""

from typing import Any

from pydantic import ValidationError

from lemmalog.errors import UsageError, brief

Schema = dict[str, Any]


def compact(schema: Schema) -> Schema:
    """Hosts put every schema in every prompt, so it need not say that what is optional may be null."""
    return schema | {"properties": {name: _compact(own) for name, own in schema["properties"].items()}}


def _compact(schema: Schema) -> Schema:
    kept = {key: value for key, value in schema.items() if key != "anyOf" and value not in (None, "")}
    implied = ["null", *(["integer"] if {"type": "number"} in schema.get("anyOf", ()) else [])]
    choices = [each for each in schema.get("anyOf", ()) if each.get("type") not in implied]
    return kept | ({"anyOf": choices} if len(choices) > 1 else choices[0] if choices else {})


def given(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Null is left out. An unknown argument is refused: to ignore `dry_run` or `as_of` would do what was not meant."""
    arguments = {name: value for name, value in arguments.items() if value is not None}
    if unknown := [name for name in arguments if name not in schema["properties"]]:
        raise UsageError(f"there is no argument `{brief(unknown[0])}`, so nothing was done", _usage(schema))
    blank = {name for name, own in schema["properties"].items() if own.get("type") != "boolean"}
    blank -= {*schema.get("required", ())}
    return {name: value for name, value in arguments.items() if not (value == "" and name in blank)}


def refusal(invalid: ValidationError, schema: Schema) -> UsageError:
    first = invalid.errors()[0]
    name = str(first["loc"][0])
    if first["type"] == "missing":
        return UsageError(f"`{name}` is missing", _usage(schema))
    meaning = schema["properties"][name].get("description")
    fix = f"pass {meaning[0].lower()}{meaning[1:]}" if meaning else _usage(schema)
    return UsageError(f"`{name}`{first['msg'].removeprefix('Input')}", fix)


def _usage(schema: Schema) -> str:
    names = (name if name in schema.get("required", ()) else f"[{name}]" for name in schema["properties"])
    return f"pass {', '.join(names) or 'no arguments'}"
