"""Builds the JupyterLab extension into `built`, which the wheel ships. Run it after changing its sources."""

import hashlib
import json
import shutil
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
BUILT = HERE / "built"
NAME = "mlirlab"


def files() -> dict[str, str]:
    """What `built` should hold, by path."""
    syntax = json.loads((HERE.parent / "mlirlab/static/syntax.json").read_text(encoding="utf-8"))
    needed = {"tokens": syntax["tokens"], "languages": {name: syntax["languages"][name] for name in ("mlir", "toy")}}
    script = (
        "// Written by labextension/build.py.\n(() => {\n"
        f"const NAME = {json.dumps(NAME)};\nconst SYNTAX = {json.dumps(needed)};\n"
        f"{(HERE / 'plugin.js').read_text(encoding='utf-8')}}})();\n"
    )
    # Browsers keep an extension's files for good, so a new script needs a new name.
    entry = f"static/remoteEntry.{hashlib.sha256(script.encode()).hexdigest()[:20]}.js"
    project = tomllib.loads((HERE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    package = {
        "name": NAME,
        "version": project["version"],
        "description": "Highlights %%mlir and %%toy cells",
        "license": project["license"],
        "jupyterlab": {"extension": True, "_build": {"load": entry, "extension": "./extension"}},
    }
    install = {"packageManager": "python", "packageName": project["name"]}
    described = {"package.json": package, "install.json": install}
    return {entry: script, **{name: json.dumps(value, indent=2) + "\n" for name, value in described.items()}}


if __name__ == "__main__":
    shutil.rmtree(BUILT, ignore_errors=True)
    for name, text in files().items():
        (BUILT / name).parent.mkdir(parents=True, exist_ok=True)
        (BUILT / name).write_text(text, encoding="utf-8")
