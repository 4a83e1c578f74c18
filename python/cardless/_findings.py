"""What the checker has found in this process and its children since the last look."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cardless._command import command


class Findings:
    """Follows the journals that the driver appends to: one for each process, with a JSON record on each line.

    Tests change the environment, so nothing is read from it after the start.
    """

    def __init__(self, options: Sequence[str]) -> None:
        """Call it before CUDA starts. `options` are those of `cardless report`."""
        self._report = [str(command().absolute()), "report", *options]
        self._environment = dict(os.environ)
        # `cardless check` reports on the folders inside its own too, and removes them.
        self._outer = Path(os.environ["CARDLESS_CHECK"]).absolute()
        self._folder = Path(tempfile.mkdtemp(prefix="pytest-", dir=self._outer))
        os.environ["CARDLESS_CHECK"] = str(self._folder)
        self._offsets: dict[Path, int] = {}
        self._descriptions: dict[int, Any] = {}

    def has_started_cuda(self) -> bool:
        """Whether this process has called `cuInit`, which makes its journal."""
        return any((folder / f"{os.getpid()}.jsonl").exists() for folder in (self._folder, self._outer))

    def take(self, expected: Sequence[str] = ()) -> str | None:
        """The report on what is new, unless that is only warnings, is suppressed, or is among the `expected` rules."""
        if lost := [file for file in self._files("lost") if file not in self._offsets]:
            self._offsets.update(dict.fromkeys(lost, 0))
            return f"error[unchecked]: findings may be lost: a process could not write all to {lost[0].parent}"
        records = list(self._new_records())
        launches = sum(record.get("launches", 0) for record in records)
        records = [record for record in records if "launches" not in record]
        if not records:
            return None
        # A process describes a bug once, and then only counts it.
        self._descriptions.update((record["key"], record["finding"]) for record in records if record.get("finding"))
        described = [{**record, "finding": self._descriptions.get(record["key"])} for record in records]
        text = self._judge([*described, {"key": 0, "count": 0, "launches": launches}], expected)
        if expected and text is None:
            # The report on the whole run must not count them either.
            with (self._folder / "expected.jsonl").open("a") as file:
                file.writelines(json.dumps({"key": it["key"], "count": 0, "expected": True}) + "\n" for it in records)
        return text

    def _judge(self, records: Sequence[dict[str, Any]], expected: Sequence[str]) -> str | None:
        with tempfile.TemporaryDirectory(dir=self._outer.parent) as folder:
            Path(folder, "new.jsonl").write_text("\n".join(map(json.dumps, records)))
            arguments = [*self._report, *(f"--suppress={rule}" for rule in expected), folder]
            report = subprocess.run(arguments, capture_output=True, env=self._environment)
        return report.stderr.decode(errors="replace").rstrip() if report.returncode else None

    def _files(self, extension: str) -> list[Path]:
        # With its environment cleared, the driver writes to the folder that the process started with.
        own = self._outer / f"{os.getpid()}.{extension}"
        return [*sorted(self._folder.rglob(f"[0-9]*.{extension}")), *([own] if own.exists() else [])]

    def _new_records(self) -> Iterator[dict[str, Any]]:
        for journal in self._files("jsonl"):
            offset = self._offsets.get(journal, 0)
            if journal.stat().st_size == offset:
                continue
            with journal.open("rb") as file:
                file.seek(offset)
                whole_lines, end, _ = file.read().rpartition(b"\n")
            self._offsets[journal] = offset + len(whole_lines) + len(end)
            for line in whole_lines.splitlines():
                try:
                    yield json.loads(line)
                except ValueError:
                    continue  # The report on the whole run fails for it.
