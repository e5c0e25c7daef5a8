"""The OpenAPI schema as a page. FastAPI's own would load its scripts from another site."""

import json
import re
from typing import Any

import jinja2
from markupsafe import Markup, escape


def reference_page(schema: dict[str, Any]) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters |= {"kind": _kind, "prose": _prose, "shown": _shown}
    return environment.get_template("reference.html.jinja").render(schema)


def _kind(schema: dict[str, Any]) -> Markup:
    """A value's type in a few words, with links to the objects in it."""
    if "$ref" in schema:
        return Markup('<a href="#{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return Markup(" or ").join(map(_kind, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return _prose(" or ".join(f"`{each}`" for each in schema.get("enum") or [schema["const"]]))
    if "prefixItems" in schema:
        return Markup("[{}]").format(Markup(", ").join(map(_kind, schema["prefixItems"])))
    if "items" in schema:
        return "list of " + _kind(schema["items"])
    return escape("file" if "contentMediaType" in schema else schema.get("format", schema["type"]))


def _shown(value: Any) -> str:
    """JSON, with a line for each of an object's fields."""
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    lines = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in dict(value).items())
    return "{\n" + ",\n".join(lines) + "\n}"


def _prose(text: str) -> Markup:
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))
