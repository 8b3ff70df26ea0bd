"""The files in `static`, joined into the one script and one style sheet that a page needs."""

import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

_STATIC = Path(__file__).parents[1] / "static"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


@functools.cache
def syntax() -> dict[str, Any]:
    """The highlighting rules and their colours."""
    rules: dict[str, Any] = json.loads(read("syntax.json"))
    return rules


@functools.cache
def script(entry: str) -> str:
    """The module `entry`, after all that it imports. They share one scope, so their top-level names must differ."""
    parts: dict[str, str] = {}

    def include(name: str) -> None:
        if name not in parts:
            text = read(name)
            for imported in _IMPORT.findall(text):
                include(imported)
            parts[name] = _EXPORT.sub("", _IMPORT.sub("", text))

    include(entry)
    return "\n".join([f"const SYNTAX = {json.dumps(syntax())};", *parts.values()])


def widget_module() -> str:
    """The module for anywidget, which loads it afresh for every widget. Only the first copy on a page is run."""
    body = f"const STYLE = {json.dumps(style())};\n{script('widget.js')}\nreturn widget;"
    version = hashlib.sha256(body.encode()).hexdigest()[:12]
    return f"export default globalThis.mlirlab_{version} ??= (() => {{\n{body}\n}})();"


@functools.cache
def style() -> str:
    colours = [
        f".mlirlab .t-{name} {{ color: light-dark({token['light']}, {token['dark']}); fill: currentColor; }}"
        for name, token in syntax()["tokens"].items()
        if "light" in token
    ]
    return "\n".join([*(read(path.name) for path in sorted(_STATIC.glob("*.css"))), *colours])
