# /// script
# dependencies = [
#     "numba-cuda[cu13]==0.30.4", "numba==0.68.1", "numpy==2.4.6", "cffi==2.1.1", "filecheck==1.0.6", "ml-dtypes==0.7.0",
#     "psutil==7.2.2", "pytest==9.2.0", "pytest-benchmark==5.3.1", "pytest-timeout==2.4.0",
# ]
# [tool.cardless]
# timeout = 5400
# ///
"""numba-cuda's own tests. Only those in numba_suite_failures.toml may fail. Arguments go to pytest."""

import sys
import sysconfig
import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

KNOWN = tomllib.loads(Path(__file__).with_name("numba_suite_failures.toml").read_text())["failures"]


class Suite:
    def __init__(self):
        self.outcomes = {}

    @pytest.fixture(scope="class")
    def initialize_from_pytest_config(self, request):
        """The tests ask for this fixture, which the wheel lacks."""
        request.cls._dump_failed_filechecks = False

    def pytest_runtest_logreport(self, report):
        """A test has failed if any of its stages or subtests has."""
        name = report.nodeid.rpartition("/")[2]
        if self.outcomes.get(name) != "failed" and (report.when == "call" or not report.passed):
            self.outcomes[name] = report.outcome


def main():
    suite = Suite()
    options = [
        "-q",
        "-p",
        "no:cacheprovider",
        "--timeout=600",
        "--benchmark-disable",
        "--disable-warnings",
        "--tb=short",
    ]
    options += ["-o", "consider_namespace_packages=true", "--rootdir", sysconfig.get_path("purelib")]
    status = pytest.main([*options, "--pyargs", *(sys.argv[1:] or ["numba.cuda.tests"])], plugins=[suite])
    patterns = [pattern for failure in KNOWN for pattern in failure["tests"]]
    failed = [name for name, outcome in suite.outcomes.items() if outcome == "failed"]
    unexpected = [name for name in failed if not any(fnmatchcase(name, pattern) for pattern in patterns)]
    counts = Counter(suite.outcomes.values())
    print(*(f"unexpected failure: {name}" for name in unexpected), sep="\n")
    print(f"{counts['passed']} of {counts['passed'] + counts['failed']} pass, and {counts['skipped']} are skipped")
    sys.exit(bool(unexpected) or status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED))


if __name__ == "__main__":
    main()
