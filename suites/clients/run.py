"""Runs real CUDA programs and clients under `cardless run`, and checks their results."""

import argparse
import difflib
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cuda11_cases
import cutlass_cases
import graphics_cases
import mpi_cases
import nvcc_cases
import python_cases
import rust_cases
import sample_cases
import variant_cases
import vulkan_cases
from cases import Case
from environments import Unavailable

ROOT = Path(__file__).resolve().parents[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run the cases whose names contain one of these")
    parser.add_argument("--cardless", default="cardless", help="the command to test")
    parser.add_argument("--quick", action="store_true", help="only the part that CI runs")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("--jobs", type=int, default=1, help="cases to build and run at once")
    parser.add_argument("--work", type=Path, default=ROOT / "target/clients", help="where packages and builds are kept")
    parser.add_argument("--native", action="store_true", help="run on this machine's GPU, without cardless")
    parser.add_argument("--record", action="store_true", help="run natively, and save the output to expect")
    return parser.parse_args()


def problem(case: Case, arguments: argparse.Namespace) -> str | None:
    """What went wrong with a case, if anything."""
    command = case.prepare(arguments.work.resolve())
    launcher = [] if arguments.native or arguments.record else [arguments.cardless, "run", *command.options, "--"]
    ran = subprocess.run(
        [*command.starter, *launcher, *command.arguments],
        env=os.environ | command.environment,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=case.timeout,
    )
    if ran.returncode != 0:
        return f"exit status {ran.returncode}\n{ran.stdout[-3000:]}{ran.stderr[-3000:]}"
    if case.recording and arguments.record:
        case.recording.write_text(ran.stdout)
    elif case.recording and ran.stdout != (expected := case.recording.read_text()):
        return "\n".join(
            difflib.unified_diff(expected.splitlines(), ran.stdout.splitlines(), "H100", "here", n=0, lineterm="")
        )
    return None


def verdict(case: Case, arguments: argparse.Namespace) -> str:
    start = time.monotonic()
    try:
        details = problem(case, arguments)
        outcome = "FAILED" if details else "passed"
    except Unavailable as reason:
        outcome, details = "skipped", str(reason)
    except subprocess.SubprocessError as error:
        outcome, details = "FAILED", f"{error}\n{(getattr(error, 'output', None) or '')[-3000:]!s}"
    print(
        f"{outcome:8}{case.name:36}{time.monotonic() - start:6.1f} s" + (f"\n{details}" if details else ""), flush=True
    )
    return outcome


def main() -> int:
    arguments = parse_arguments()
    kinds = [
        nvcc_cases,
        cuda11_cases,
        graphics_cases,
        sample_cases,
        variant_cases,
        mpi_cases,
        python_cases,
        rust_cases,
        cutlass_cases,
    ]
    kinds += [vulkan_cases]
    cases = [case for kind in kinds for case in kind.cases()]
    cases = [case for case in cases if case.quick or not arguments.quick]
    cases = [case for case in cases if not arguments.names or any(name in case.name for name in arguments.names)]
    if not cases:
        sys.exit("no case has such a name; --list shows them")
    if arguments.list:
        print("\n".join(case.name for case in cases))
        return 0
    if not (arguments.native or arguments.record):
        found = shutil.which(arguments.cardless) or sys.exit(f"found no {arguments.cardless}; name it with --cardless")
        arguments.cardless = os.path.abspath(found)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = list(pool.map(lambda case: verdict(case, arguments), cases))
    print(", ".join(f"{outcomes.count(outcome)} {outcome.lower()}" for outcome in ["passed", "FAILED", "skipped"]))
    return int("FAILED" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
