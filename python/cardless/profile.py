"""The counts of `cardless profile`, for the kernels of one test."""

import json
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cardless import _driver
from cardless._command import command

_PREFIX = "cardless-pytest-"


class Profile:
    """What the `cardless_profile` fixture gives. Each look waits for queued work, and counts from the test's start."""

    def __init__(self, folder: Path) -> None:
        self._report = [str(command().absolute()), "profile-report", str(folder), "--json", "/dev/stdout"]

    def report(self, *patterns: str) -> dict[str, Any]:
        """The JSON of `cardless profile`: of all kernels, or of those that match a pattern of `--kernel`."""
        _driver.finish_queued_work()
        done = subprocess.run([*self._report, *(f"--kernel={each}" for each in patterns)], capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace"))
        report: dict[str, Any] = json.loads(done.stdout)
        return report

    def __getitem__(self, pattern: str) -> dict[str, Any]:
        """The entry of the one kernel that matches."""
        kernels: list[dict[str, Any]] = self.report(pattern)["kernels"]
        if len(kernels) != 1:
            names = ", ".join(kernel["demangled"] for kernel in self.report()["kernels"]) or "none"
            raise KeyError(f"{len(kernels)} kernels match {pattern!r}; those that ran are: {names}")
        return kernels[0]


def prepare() -> Path | None:
    """Call it before CUDA starts. The driver profiles while the folder exists. None under `cardless profile`."""
    if not Path(os.environ.get("CARDLESS_PROFILE", _PREFIX)).name.startswith(_PREFIX):
        return None
    folder = Path(tempfile.gettempdir(), _PREFIX + uuid.uuid4().hex)
    os.environ["CARDLESS_PROFILE"] = str(folder)
    return folder


@contextmanager
def profiling(folder: Path) -> Iterator[Profile]:
    _driver.finish_queued_work()
    folder.mkdir(mode=0o700)
    try:
        yield Profile(folder)
    finally:
        _driver.finish_queued_work()
        shutil.rmtree(folder)
