"""Where the executable is."""

import shutil
from importlib import metadata
from pathlib import Path


def command() -> Path:
    """The `cardless` executable that was installed with this package, or else the one on PATH."""
    try:
        files = metadata.files("cardless") or []
    except metadata.PackageNotFoundError:
        files = []
    recorded = [Path(file.locate()) for file in files if file.match("bin/cardless")]
    # `pip install --target` moves the command after it has recorded its place.
    for path in [*recorded, Path(__file__).parents[1] / "bin/cardless"]:
        if path.is_file():
            return path.resolve()
    if found := shutil.which("cardless"):
        return Path(found)
    raise FileNotFoundError("the `cardless` command is neither installed with its Python package nor on PATH")
