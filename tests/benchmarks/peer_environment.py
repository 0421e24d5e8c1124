"""The peers' own virtual environment, about 800 MB in the user's cache, and servers that run in it."""

import os
import subprocess
import sys
from pathlib import Path

from tests.browser.hosts import serving
from tests.support import ROOT

# Netron refuses to start 180 days after its release, so its version must move on.
PACKAGES = ("netron==9.3.8", "ai-edge-model-explorer==0.1.34", "model-explorer-onnx==0.4.2")


def installed_python():
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opscope-benchmarks" / "peers"
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.exists() or stamp.read_text() != " ".join(PACKAGES):
        print(f"Installing the peers into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True, stdout=sys.stderr)
        stamp.write_text(" ".join(PACKAGES))
    return python


def serving_peer(name, folder):
    return serving(folder, __name__, str(installed_python()), name, PYTHONPATH=ROOT)


if __name__ == "__main__":
    _python, *_arguments = sys.argv[1:]
    # With no other variables, the peer knows of no proxy that could take its calls outside.
    _variables = {name: os.environ[name] for name in ("HOME", "PATH")}
    os.execve(_python, [_python, "-I", Path(__file__).with_name("peer_server.py"), *_arguments], _variables)
