#!/usr/bin/env bash
# Installs govern and its test tools into .venv, and runs the tests. Arguments go to pytest.
# Tests that need a program which is not here, such as an engine or a registry, are skipped with the reason.
# usage: tools/test.sh [PYTEST ARGUMENTS]        ($PYTHON names the Python to use, and $VENV the environment)
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}
[ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable '.[sweep,dev]'
PATH=$(cd "$venv/bin" && pwd):$PATH
exec pytest "$@"
