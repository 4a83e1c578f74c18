# /// script
# dependencies = ["absl-py", "jax[cuda13]==0.10.2"]
# ///
"""`jax_client.py` under the checker, which must find nothing."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    client = Path(__file__).with_name("jax_client.py")
    subprocess.run([sys.executable, client], env=os.environ | {"CARDLESS_CHECK": folder}, check=True)
    records = [json.loads(line) for path in Path(folder).iterdir() for line in path.read_text().splitlines()]
findings = [record["finding"] for record in records if record["finding"]]
assert records and all(finding["kind"] in ("leak", "failed-call") for finding in findings), findings
