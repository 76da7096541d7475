#!/bin/sh
# Usage: make-venv.sh FOLDER [PYTHON]
# Makes a virtual environment on Python 3.11 or 3.12, the only versions for which DGL has a usable wheel.
set -eu
venv=$1 chosen=${2:-}

suits() {
  "$1" -c 'import sys, ensurepip; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

make_with() {
  # Over an earlier environment, venv would keep that one's Python.
  if [ -f "$venv/pyvenv.cfg" ] && [ "$("$venv/bin/python" -V 2>&1)" != "$("$1" -V)" ]; then
    exec "$1" -m venv --clear "$venv"
  fi
  exec "$1" -m venv "$venv"
}

if [ -n "$chosen" ]; then
  suits "$chosen" && make_with "$chosen"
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
    suits "$folder/$name" && make_with "$folder/$name"
  done
done
unset IFS

echo "Found no Python 3.11 or 3.12 with the venv module, so uv gets one. It doesn't replace your own Python." >&2
uv=$(command -v uv) || {
  uv=build/uv/bin/uv
  python3 -m venv build/uv && build/uv/bin/pip install --quiet uv || {
    echo "Can't install uv. Install it, or Python's venv module (python3-venv on Debian and Ubuntu), and try again." >&2
    exit 1
  }
}
exec "$uv" venv --seed --clear --python 3.11 "$venv"
