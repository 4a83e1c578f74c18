"""`pytest --cardless` runs the tests on cardless. With `--cardless-check`, a finding fails the test that caused it.

The loader reads its environment only when a process starts, so the plugin starts pytest again under the command.
"""

# Without its options, the plugin must load into any version of pytest.
from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NoReturn

import pytest

from cardless import _driver, profile
from cardless._command import command
from cardless._findings import Findings

_BLAME = "cardless-check"
_profile_folder: Path | None = None


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cardless", "CUDA on the CPU")
    group.addoption("--cardless", action="store_true", help="run CUDA code on the CPU")
    group.addoption(
        "--cardless-check", action="store_true", help="run it under the checker, and fail a test that causes a finding"
    )
    parser.addini("cardless_suppress", "findings to ignore, one KIND[:KERNEL] on each line", type="linelist")


# Outermost, so as to come before pytest captures the standard streams, and before a conftest.py can start CUDA.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    global _profile_folder
    options = early_config.known_args_namespace
    if options.cardless_check:
        suppressions = [f"--suppress={rule}" for rule in early_config.getini("cardless_suppress")]
        if not (_driver.is_on_cardless() and os.environ.get("CARDLESS_CHECK")):
            _start_again(["check", *suppressions])
        from cardless._blame import Blame  # It needs pytest 8.

        early_config.pluginmanager.register(Blame(Findings(suppressions)), _BLAME)
    elif options.cardless and not _driver.is_on_cardless():
        _start_again(["run"])
    if _driver.is_on_cardless():
        _profile_folder = profile.prepare()
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cardless_suppress(*rules): findings that this test expects, each KIND[:KERNEL]")
    is_unchecked = config.option.cardless_check and not config.pluginmanager.has_plugin(_BLAME)
    if is_unchecked or (config.option.cardless and not _driver.is_on_cardless()):
        raise pytest.UsageError("a conftest.py is too late to load cardless; use `-p cardless.pytest_plugin`")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Repeats what the adapters for frameworks said, which pytest has captured."""
    for line in getattr(sys.modules.get("cardless_frameworks.environment"), "said", []):
        terminalreporter.write_line(line)


@pytest.fixture
def cardless_profile() -> Iterator[profile.Profile]:
    """The counts of this test's kernels, as in `cardless_profile["transpose"]["global_load_sectors"]`."""
    if not _driver.is_on_cardless():
        pytest.skip("only cardless can count: run pytest with --cardless")
    if _profile_folder is None:
        pytest.fail("the counts go to the `cardless profile` that runs pytest; use `pytest --cardless`", pytrace=False)
    with profile.profiling(_profile_folder) as counts:
        yield counts


def _start_again(arguments: list[str]) -> NoReturn:
    if not _is_pytests_own_process():
        raise pytest.UsageError(
            f"a program that calls pytest.main() must itself be started with `cardless {arguments[0]} -- PROGRAM`"
        )
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        os.execv(command(), ["cardless", *arguments, "--", sys.executable, *sys.orig_argv[1:]])
    except OSError as error:
        raise pytest.UsageError(error) from error


def _is_pytests_own_process() -> bool:
    """Starting any other program again would repeat whatever it has done so far."""
    program = Path(sys.argv[0])
    return program.name in ("pytest", "py.test") or program.match("pytest/__main__.py")
