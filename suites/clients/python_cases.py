"""One case for each script in `python/`, which lists its needs in a PEP 723 block. See README.md."""

import os
import re
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cases import Case, Command
from environments import install

SCRIPTS = Path(__file__).parent / "python"


def metadata(script: Path) -> dict[str, Any]:
    block = re.search(r"^# /// script\n(.*?)^# ///$", script.read_text(), re.MULTILINE | re.DOTALL)
    return tomllib.loads(re.sub(r"^# ?", "", block[1], flags=re.MULTILINE)) if block else {}


def prepare(script: Path, dependencies: list[str], settings: dict[str, Any], work: Path) -> Command:
    prefix = install(work, dependencies, settings.get("conda", []))
    environment = {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    environment |= {name: value.format(prefix=prefix) for name, value in settings.get("environment", {}).items()}
    return Command([prefix / "bin/python", script], settings.get("options", []), environment)


def cases() -> Iterator[Case]:
    for script in sorted(SCRIPTS.glob("*.py")):
        if found := metadata(script):
            settings = found.get("tool", {}).get("cardless", {})
            name = "python/" + script.stem.removesuffix("_client")
            steps = partial(prepare, script, found.get("dependencies", []), settings)
            recording = SCRIPTS.parent / "h100" / settings["recording"] if "recording" in settings else None
            yield Case(name, steps, settings.get("quick", False), settings.get("timeout", 600), recording)
