"""Fixtures for every test, and the rule that CI may skip only what needs the shared folder."""

import os

import pytest

from tests import hub
from tests.support import SHARED, SHARED_IS_ABSENT


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(SHARED_IS_ABSENT)
    return SHARED


@pytest.fixture(scope="session")
def minilm_path():
    return hub.download(*hub.MINILM)


@pytest.fixture(scope="session")
def piper_path():
    return hub.download(*hub.PIPER)


def _fail_skips_in_ci(report):
    if os.environ.get("CI") and report.skipped and SHARED_IS_ABSENT not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"Skipping is a failure in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))
