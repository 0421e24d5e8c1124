"""Fixtures for every test, and the rule that CI may skip only what needs the shared folder."""

import os
from pathlib import Path

import pytest

from tests.support import SHARED, SHARED_IS_ABSENT


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(SHARED_IS_ABSENT)
    return SHARED


def _download(repository, file):
    hub = pytest.importorskip("huggingface_hub")
    return Path(hub.hf_hub_download(repository, file))


@pytest.fixture(scope="session")
def minilm_path():
    return _download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


@pytest.fixture(scope="session")
def piper_path():
    return _download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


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
