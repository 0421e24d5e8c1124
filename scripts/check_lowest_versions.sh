#!/usr/bin/env bash
# Installs the package in a scratch environment, with exactly the lowest version of each core dependency that
# pyproject.toml allows, and draws there. Needs uv, of the `test` extra, and a Python with wheels for them: 3.11.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
export UV_NATIVE_TLS=true

uv venv --quiet --python "$(command -v python)" .venv
# Pinned, because a resolver that is only asked for low versions raises one in silence where two conflict.
sed -n '/^dependencies = /,/^]/s/^ *"\(.*\)",$/\1/p' "$project/pyproject.toml" | sed '/^[^;]*>=/s/>=/==/' >lowest.txt
uv pip install --quiet --python .venv --only-binary :all: --requirements lowest.txt
uv pip install --quiet --python .venv --no-deps "$project"
.venv/bin/python "$project/scripts/use_core.py"
