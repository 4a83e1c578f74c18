"""Runs small suites under the plugin: the installed one, or else this checkout's with the `cardless` on PATH."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).parent
PYTEST = [sys.executable, "-m", "pytest", "--junit-xml=results.xml"]
CARDLESS = [sys.executable, "-m", "cardless"]
HEADER = "import subprocess, sys, pytest\nfrom tiny_cuda import *\n"
SOUND = "def test_sound(): fill()\n"
BUGGY = "def test_buggy(): overrun()\n"
MIXED = """
def test_before(): fill()
def test_first(): overrun()
def test_between(): fill()
def test_same_bug_again(): overrun()
def test_child(): subprocess.run([sys.executable, "-c", "from tiny_cuda import *; overrun(); fill()"], check=True)
def test_only_a_warning(): assert driver().cuMemFree_v2(1) != 0
def test_skips(): overrun(); pytest.skip()
@pytest.mark.xfail
def test_is_expected_to_fail(): overrun(); assert False
@pytest.fixture
def untidy(): yield; overrun()
def test_teardown(untidy): pass
def test_after(): fill()
"""


@dataclass
class Outcome:
    status: int
    output: str
    failures: dict[str, str]


@dataclass
class Suite:
    folder: Path

    def run(self, tests: str, *command: str) -> Outcome:
        (self.folder / "test_it.py").write_text(HEADER + tests)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        if metadata.entry_points(group="pytest11", name="cardless"):
            environment["PYTHONPATH"] = str(HERE)
        else:
            environment |= {"PYTHONPATH": f"{HERE}:{HERE.parent}", "PYTEST_PLUGINS": "cardless.pytest_plugin"}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=300)
        results = self.folder / "results.xml"
        cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
        failures = {
            case.attrib["name"]: child.text or ""
            for case in cases
            for child in case
            if child.tag in ("failure", "error")
        }
        return Outcome(done.returncode, done.stdout + done.stderr, failures)


@pytest.fixture
def suite(tmp_path: Path) -> Suite:
    folder = tmp_path / "Zoë's tests"
    folder.mkdir()
    return Suite(folder)


def test_without_an_option_nothing_changes(suite: Suite) -> None:
    tests = "def test_it(): assert 'libcardless' not in open('/proc/self/maps').read()"
    assert suite.run(tests, *PYTEST).status == 0


@pytest.mark.parametrize("workers", ["0", "2"])
def test_cardless_runs_kernels_from_the_first_conftest_on(suite: Suite, workers: str) -> None:
    (suite.folder / "conftest.py").write_text(HEADER + "fill()")
    outcome = suite.run(SOUND + BUGGY, *PYTEST, "--cardless", "-n", workers)
    assert (outcome.status, "2 passed" in outcome.output) == (0, True), outcome.output


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_finding_fails_the_test_that_caused_it_and_no_other(suite: Suite, workers: str) -> None:
    outcome = suite.run(MIXED, *PYTEST, "--cardless-check", "-n", workers)
    guilty = ["first", "same_bug_again", "child", "skips", "is_expected_to_fail", "teardown"]
    assert (outcome.status, set(outcome.failures)) == (1, {f"test_{name}" for name in guilty}), outcome.output
    assert all("error[out-of-bounds]" in text for text in outcome.failures.values())
    assert outcome.output.splitlines()[-1].startswith("cardless check: 1 finding")


@pytest.mark.parametrize("change", ["os.environ.clear()", "os.environ['PATH'] = ''; os.chdir('/')"])
def test_a_change_to_the_environment_hides_nothing(suite: Suite, change: str) -> None:
    outcome = suite.run(f"import os\ndef test_it(): {change}; overrun()", *PYTEST, "--cardless-check")
    assert (outcome.status, "error[out-of-bounds]" in outcome.failures["test_it"]) == (1, True), outcome.output


@pytest.mark.parametrize(("body", "kind"), [("trap;", "kernel-fault"), ("nonsense;", "unchecked")])
def test_a_kernel_that_does_not_finish_fails_unless_that_is_expected(suite: Suite, body: str, kind: str) -> None:
    test = f"def test_it(): run_ignoring_errors(b'{body}')"
    outcome = suite.run(test, *PYTEST, "--cardless-check")
    assert (outcome.status, f"error[{kind}]" in outcome.failures["test_it"]) == (1, True), outcome.output
    outcome = suite.run(f"@pytest.mark.cardless_suppress('{kind}')\n{test}", *PYTEST, "--cardless-check")
    assert (outcome.status, "suppressed" in outcome.output) == (0, True), outcome.output


@pytest.mark.parametrize("option", ["--cardless", "--cardless-check"])
def test_the_profile_has_the_kernels_of_its_test_alone(suite: Suite, option: str) -> None:
    tests = """
def test_before(): fill()
@pytest.mark.parametrize("launches", [2, 1])
def test_counts(cardless_profile, launches):
    for _ in range(launches): launch(ELEMENTS)
    kernel = cardless_profile["fill"]
    assert (kernel["launches"], kernel["global_store_sectors"]) == (launches, launches)
"""
    outcome = suite.run(tests, *PYTEST, option)
    assert (outcome.status, "3 passed" in outcome.output) == (0, True), outcome.output


def test_a_test_that_fails_anyway_shows_both_causes(suite: Suite) -> None:
    outcome = suite.run("def test_it(): overrun(); assert 1 == 2", *PYTEST, "--cardless-check")
    assert "assert 1 == 2" in outcome.failures["test_it"]
    assert outcome.output.count("error[out-of-bounds]") == 2


def test_a_finding_on_import_is_an_error_of_that_file(suite: Suite) -> None:
    outcome = suite.run("overrun()\n" + SOUND, *PYTEST, "--cardless-check")
    assert (outcome.status, list(outcome.failures)) == (pytest.ExitCode.INTERRUPTED, ["test_it"])


def test_options_and_suppressions_may_be_in_the_configuration(suite: Suite) -> None:
    configuration = "[pytest]\naddopts = --cardless-check\ncardless_suppress =\n  leak\n  out-of-bounds:fill\n"
    (suite.folder / "pytest.ini").write_text(configuration)
    outcome = suite.run(SOUND + BUGGY, *PYTEST)
    assert (outcome.status, "suppressed" in outcome.output) == (0, True), outcome.output


def test_a_bad_suppression_stops_the_run(suite: Suite) -> None:
    outcome = suite.run(SOUND, *PYTEST, "--cardless-check", "-o", "cardless_suppress=races")
    assert (outcome.status, '"races" is not a kind' in outcome.output) == (2, True), outcome.output


def test_an_outer_check_merges_the_workers_reports(suite: Suite) -> None:
    tests = "@pytest.mark.parametrize('turn', range(4))\ndef test_it(turn): overrun()"
    outcome = suite.run(tests, *CARDLESS, "check", "--json", "all.json", "--", *PYTEST, "--cardless-check", "-n", "2")
    report = json.loads((suite.folder / "all.json").read_text())
    assert (len(outcome.failures), report["processes"]) == (4, 2)
    assert [(finding["kind"], finding["count"]) for finding in report["findings"]] == [("out-of-bounds", 4)]


def test_a_program_that_calls_pytest_is_not_started_twice(suite: Suite) -> None:
    program = [sys.executable, "-c", "import pytest; print('started'); exit(pytest.main(['--cardless']))"]
    outcome = suite.run(SOUND, *program)
    assert (outcome.status, outcome.output.count("started\n")) == (pytest.ExitCode.USAGE_ERROR, 1)
    assert "`cardless run -- PROGRAM`" in outcome.output
    assert suite.run(SOUND, *CARDLESS, "run", "--", *program).status == 0
