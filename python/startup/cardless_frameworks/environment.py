"""What the adapters know about the run."""

import os
import sys
from pathlib import Path

# The command unpacks this package into CACHE/lib-VERSION/python.
LIBRARIES = Path(__file__).parents[2]

# For the pytest plugin, since pytest captures standard error.
said: list[str] = []


def is_checking() -> bool:
    return bool(os.environ.get("CARDLESS_CHECK"))


def say(message: str) -> None:
    if os.environ.get("CARDLESS_LOG") not in ("off", "error"):
        said.append(f"cardless: {message}")
        print(said[-1], file=sys.stderr, flush=True)


def set_cache_apart(variable: str, name: str) -> None:
    """Points a framework's cache at a folder that no run on a GPU reads: inside the user's choice, or else ours."""
    chosen = os.environ.get(variable)
    folder = Path(chosen) if chosen else LIBRARIES.parent
    # A parent process has already set it apart.
    if f"cardless-{name}" not in folder.parts:
        os.environ[variable] = str(folder / f"cardless-{name}")
