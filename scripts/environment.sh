# Sourced by ./run and ./test: makes .venv with the extras named in $1, and activates it.
[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
if ! cmp -s pyproject.toml ".venv/installed-$1"; then
  python -m pip install --quiet --editable ".[$1]"
  cp pyproject.toml ".venv/installed-$1"
fi
