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
    """Follows the journals that the driver appends to: one for each process, with a JSON record on each line."""

    def __init__(self, options: Sequence[str]) -> None:
        """Call it before CUDA starts. `options` are those of `cardless report`."""
        self._options = options
        # `cardless check` reports on the folders inside its own too, and removes them.
        self._folder = Path(tempfile.mkdtemp(prefix="pytest-", dir=os.environ["CARDLESS_CHECK"]))
        os.environ["CARDLESS_CHECK"] = str(self._folder)
        self._offsets: dict[Path, int] = {}
        self._descriptions: dict[int, Any] = {}

    def take(self) -> str | None:
        """The report on what is new, unless that is only warnings or is suppressed."""
        records = list(self._new_records())
        if not records:
            return None
        # A process describes a bug once, and then only counts it.
        self._descriptions.update((record["key"], record["finding"]) for record in records if record.get("finding"))
        lines = (json.dumps({**record, "finding": self._descriptions.get(record["key"])}) for record in records)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "new.jsonl").write_text("\n".join(lines))
            report = subprocess.run([command(), "report", *self._options, folder], capture_output=True)
        return report.stderr.decode(errors="replace").rstrip() if report.returncode else None

    def _new_records(self) -> Iterator[dict[str, Any]]:
        for journal in sorted(self._folder.rglob("*.jsonl")):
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
                    continue  # A process that was killed may have left half a line.
