"""What the runner knows about a case."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Command:
    """What to run under `cardless run`."""

    arguments: list[str | Path]
    options: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    # What starts `cardless run` in its turn, such as `mpirun`.
    starter: list[str] = field(default_factory=list)


@dataclass
class Case:
    name: str
    # Installs and builds into the given folder.
    prepare: Callable[[Path], Command]
    quick: bool = False
    timeout: float = 600
    # The standard output to expect. Without one, the program checks its own results and its status says how they were.
    recording: Path | None = None
