"""Fails whatever pytest was doing when the checker found something."""

from collections.abc import Generator
from typing import TypeVar

import pytest

from cardless import _driver
from cardless._findings import Findings

Report = TypeVar("Report", pytest.TestReport, pytest.CollectReport)


class Blame:
    """Its hooks are outermost, so that neither a skip nor an expected failure hides a finding."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Report, Report]:
        # A test need not wait for its kernels. A fixture may leave one waiting for the test.
        if call.when != "setup":
            _driver.finish_queued_work()
        return self._judge((yield))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, Report, Report]:
        report = yield
        _driver.finish_queued_work()
        return self._judge(report)

    def _judge(self, report: Report) -> Report:
        if text := self._findings.take():
            if report.failed:
                report.sections.append(("cardless check", text))
            else:
                report.outcome, report.longrepr = "failed", text
                vars(report).pop("wasxfail", None)
        return report
