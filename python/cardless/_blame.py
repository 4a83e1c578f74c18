"""Fails whatever pytest was doing when the checker found something."""

from collections.abc import Generator, Sequence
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
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Report, Report]:
        # A test need not wait for its kernels. A fixture may leave one waiting for the test.
        if call.when != "setup":
            self._finish_queued_work()
        expected = [rule for mark in item.iter_markers("cardless_suppress") for rule in mark.args]
        return self._judge((yield), expected)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, Report, Report]:
        report = yield
        self._finish_queued_work()
        return self._judge(report)

    def _finish_queued_work(self) -> None:
        if self._findings.has_started_cuda():
            _driver.finish_queued_work()

    def _judge(self, report: Report, expected: Sequence[str] = ()) -> Report:
        if text := self._findings.take(expected):
            if report.failed:
                report.sections.append(("cardless check", text))
            else:
                report.outcome, report.longrepr = "failed", text
                vars(report).pop("wasxfail", None)
        return report
