#!/usr/bin/env python3
"""Compare `cardless profile` with what Nsight Compute counted for `kernels.cu`. Given `ncu`, record that instead."""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECORDING = HERE / "h100.json"
METRICS = {
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}
LEAST_SHARE = 0.95


def build(folder: Path) -> Path:
    wheel = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvcc")
    nvcc = wheel if wheel.exists() else Path(shutil.which("nvcc") or sys.exit("no nvcc: see suites/README.md"))
    flags = ["-arch=compute_90", "-lineinfo", "-w", f"-L{nvcc.parent.parent / 'lib'}"]
    subprocess.run([nvcc, *flags, HERE / "kernels.cu", "-o", folder / "kernels"], check=True)
    return folder / "kernels"


def save(table: str) -> None:
    """`table` is what ncu printed. Its first row has the units."""
    rows = list(csv.DictReader(line for line in table.splitlines() if line.startswith('"')))[1:]
    counts = {row["Kernel Name"]: [int(row[metric].replace(",", "")) for metric in METRICS.values()] for row in rows}
    RECORDING.write_text("{\n" + ",\n".join(f'"{name}": {values}' for name, values in counts.items()) + "\n}\n")


def record(ncu: str, program: Path) -> None:
    options = ["--clock-control=none", "--cache-control=none", "--csv", "--page=raw", "--print-units=base"]
    save(subprocess.check_output([ncu, *options, "--metrics", ",".join(METRICS.values()), program], text=True))


def compare(cardless: str, program: Path, report: Path) -> bool:
    subprocess.run([cardless, "profile", "--json", report, "--", program], check=True, stderr=subprocess.DEVNULL)
    ours = {kernel["name"]: [kernel[name] for name in METRICS] for kernel in json.loads(report.read_text())["kernels"]}
    recorded = json.loads(RECORDING.read_text())
    misses = [name for name in recorded if ours[name] != recorded[name]]
    for name in misses:
        differences = zip(METRICS, ours[name], recorded[name])
        print(name, *(f"{count}: {own} for {card}" for count, own, card in differences if own != card), sep="\n  ")
    print(f"{len(recorded) - len(misses)} of {len(recorded)} kernels have all six counts of the card")
    return 1 - len(misses) / len(recorded) >= LEAST_SHARE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", help="the path of cardless or of ncu")
    parser.add_argument("--built", type=Path, help="kernels.cu, if it is built already")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = options.built or build(Path(folder))
        if Path(options.tool).name == "ncu":
            return record(options.tool, program)
        sys.exit(not compare(options.tool, program, Path(folder, "profile.json")))


if __name__ == "__main__":
    main()
