"""Paths that tests share."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Large and third-party inputs, kept beside the checkout.
SHARED = ROOT.parent / "shared"
SHARED_IS_ABSENT = "the shared folder of sample models is absent"
RELAY_PROGRAMS = ROOT / "tests" / "data" / "relay"
