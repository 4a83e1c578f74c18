#!/usr/bin/env python3
"""Compare `cardless profile` with what Nsight Compute counted for two programs. Given `ncu`, record that instead."""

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
PROGRAMS = ["kernels", "applications"]
METRICS = {
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}
LEAST_SHARE = 0.95


def build(source: Path, folder: Path) -> Path:
    wheel = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvcc")
    nvcc = wheel if wheel.exists() else Path(shutil.which("nvcc") or sys.exit("no nvcc: see suites/README.md"))
    flags = ["-arch=compute_90", "-lineinfo", "-w", f"-L{nvcc.parent.parent / 'lib'}"]
    subprocess.run([nvcc, *flags, source, "-o", folder / source.stem], check=True)
    return folder / source.stem


def save(recording: Path, table: str) -> None:
    """`table` is what ncu printed. Its first row has the units."""
    rows = list(csv.DictReader(line for line in table.splitlines() if line.startswith('"')))[1:]
    counts = {row["Kernel Name"]: [int(row[metric].replace(",", "")) for metric in METRICS.values()] for row in rows}
    recording.write_text("{\n" + ",\n".join(f'"{name}": {values}' for name, values in counts.items()) + "\n}\n")


def record(ncu: str, program: Path, recording: Path) -> None:
    options = ["--clock-control=none", "--cache-control=none", "--csv", "--page=raw", "--print-units=base"]
    save(
        recording, subprocess.check_output([ncu, *options, "--metrics", ",".join(METRICS.values()), program], text=True)
    )


def compare(cardless: str, program: Path, recording: Path) -> bool:
    report = program.with_suffix(".json")
    subprocess.run([cardless, "profile", "--json", report, "--", program], check=True, stderr=subprocess.DEVNULL)
    ours = {kernel["name"]: [kernel[name] for name in METRICS] for kernel in json.loads(report.read_text())["kernels"]}
    recorded = json.loads(recording.read_text())
    misses = [name for name in recorded if ours[name] != recorded[name]]
    for name in misses:
        differences = zip(METRICS, ours[name], recorded[name])
        print(name, *(f"{count}: {own} for {card}" for count, own, card in differences if own != card), sep="\n  ")
    print(f"{program.name}: {len(recorded) - len(misses)} of {len(recorded)} kernels have all six counts of the card")
    return 1 - len(misses) / len(recorded) >= LEAST_SHARE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", help="the path of cardless or of ncu")
    tool = parser.parse_args().tool
    with tempfile.TemporaryDirectory() as folder:
        runs = [(build(HERE / f"{name}.cu", Path(folder)), HERE / f"{name}.h100.json") for name in PROGRAMS]
        if Path(tool).name == "ncu":
            for run in runs:
                record(tool, *run)
        elif [run for run in runs if not compare(tool, *run)]:
            sys.exit(1)


if __name__ == "__main__":
    main()
