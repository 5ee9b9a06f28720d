#!/usr/bin/env bash
# Retunes one point in a scratch repository, and compares it with base on a real engine. Needs no GPU.
# It installs govern and `transformers serve` into .venv, and downloads a model of 270 MB.
# usage: examples/demo.sh        ($PYTHON names the Python to use, and $VENV the environment)
set -euo pipefail

clone=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
venv=${VENV:-$clone/.venv}
config=smol-fp32-cpu-transformers

step() { printf '\n== %s\n' "$*"; }
run() {
    printf '$ %s\n' "$*"
    "$@"
}

step "Install govern and an engine into $venv"
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "demo: govern needs Python 3.11 or newer; name one with PYTHON=python3.12" >&2
    exit 2
fi
[ -x "$venv/bin/python" ] || "$python" -m venv "$venv"
PATH=$(cd "$venv/bin" && pwd):$PATH
python -m pip install --quiet --disable-pip-version-check torch==2.13.0 --editable "${clone}[cpu]"
installed_at=$SECONDS

scratch=$(mktemp -d)
step "Copy this repository's benchmarks into $scratch, and measure the three points of $config"
cp -R "$clone"/{govern.toml,configs,recipes,perf-changelog.yaml} "$scratch"
cd "$scratch"
git init --quiet --initial-branch main
git add --all
git -c user.name=demo -c user.email=demo@example.com -c commit.gpgsign=false \
    commit --quiet --no-verify --message "Add the benchmarks"
run govern resweep "$config"

step "Retune concurrency 4: let a batch hold 128 tokens instead of 2"
git switch --quiet --create retune
recipe=recipes/smol/transformers-cpu.yaml
sed 's/cb-max-batch-tokens: 2$/cb-max-batch-tokens: 128/' "$clone/$recipe" > "$recipe"
run govern diff

step "The check fails, since the changelog does not tell of the change"
code=0
run govern check || code=$?
if [ "$code" != 1 ]; then
    echo "demo: govern check should have exited with 1, not $code" >&2
    exit 1
fi

step "Add the entry, and the check passes"
run govern changelog add --yes
run govern check

step "Measure only the point that changed, three times, by turns with base"
run govern resweep --affected --ab --repeat 3 --dry-run
run govern resweep --affected --ab --repeat 3

step "Done, $((SECONDS - installed_at)) s after the install. To go on from here:"
printf '  source %q && cd %q\n' "${PATH%%:*}/activate" "$scratch"
echo "  govern resweep --affected        # reuses the results, and starts nothing"
echo "  govern report -o report.html     # the same comparison, with plots"
