"""The view's code with calls that only tests need (js/test/probe.ts), built from the sources."""

import subprocess
from functools import cache

from opscope.export.engine.process import Engine
from tests.support import ROOT


@cache
def _script():
    built = subprocess.check_output(["node", "build.mjs", "--probe"], cwd=ROOT / "js", encoding="utf-8")
    return f"{built}opscopeBundle().probe()"


probe = Engine(_script)
