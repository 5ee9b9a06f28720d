#!/usr/bin/env bash
# Installs govern and its test tools into .venv, and runs the quick tests on all cores.
# With arguments, it passes those to pytest instead: `tools/test.sh -m slow`, `tools/test.sh tests/check`.
# Tests that need a program which is not here, such as an engine or a registry, are skipped with the reason.
# usage: tools/test.sh [PYTEST ARGUMENTS]        ($PYTHON names the Python to use, and $VENV the environment)
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}
[ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable '.[sweep,dev]'
PATH=$(cd "$venv/bin" && pwd):$PATH
# Tests start govern hundreds of times, which is twice as slow without bytecode.
unset PYTHONDONTWRITEBYTECODE
if [ $# = 0 ]; then
    export GOVERN_TEST_FORK=${GOVERN_TEST_FORK-1}
    set -- --numprocesses auto -m "not slow and not engine"
fi
exec pytest "$@"
