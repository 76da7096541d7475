#!/bin/sh
# Usage: make-venv.sh FOLDER [PYTHON]
# Makes a virtual environment on Python 3.11 or 3.12, the only versions for which DGL has a usable wheel.
set -eu
venv=$1 chosen=${2:-}

suits() {
  "$1" -c 'import sys, ensurepip; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

if [ -n "$chosen" ]; then
  suits "$chosen" && exec "$chosen" -m venv "$venv"
  echo "$chosen is not a Python 3.11 or 3.12 that has the venv module. Leave PYTHON out, and make finds one." >&2
  exit 1
fi

if suits "$venv/bin/python" && [ -x "$venv/bin/pip" ]; then
  exit 0
fi

# Every folder of the PATH is tried, since pyenv's shims exist also for versions that aren't switched on.
IFS=:
for name in python3 python3.11 python3.12; do
  for folder in $PATH "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin; do
    suits "$folder/$name" && exec "$folder/$name" -m venv "$venv"
  done
done
unset IFS

echo "No Python 3.11 or 3.12 is installed, so uv gets one. It doesn't replace your own Python." >&2
uv=$(command -v uv) || {
  uv=build/uv/bin/uv
  python3 -m venv build/uv && build/uv/bin/pip install --quiet uv || {
    echo "Can't install uv. Install uv, or Python 3.11 or 3.12 with its venv module, and try again." >&2
    exit 1
  }
}
exec "$uv" venv --seed --allow-existing --python 3.11 "$venv"
