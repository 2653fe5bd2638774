#!/usr/bin/env bash
# Makes or updates build/venv, with server/ installed in place and its code generated from schema/.
#
# Usage: venv.sh demo   what running needs
#        venv.sh dev    the tests' and linters' packages as well
#        venv.sh lock   rewrites requirements*.txt and Superset's, keeping every version that still fits
set -euo pipefail

cd "$(dirname "$0")/.."
toolchain=tools
venv=$PWD/build/venv

case ${1:-} in
  demo) requirements=$toolchain/requirements.txt ;;
  dev) requirements=$toolchain/requirements-dev.txt ;;
  lock) ;;
  *)
    echo "Usage: venv.sh demo|dev|lock" >&2
    exit 2
    ;;
esac

$toolchain/install.sh python build/tools/python
tools=$(realpath build/tools/python)
uv() { "$tools/bin/uv" --no-python-downloads --system-certs "$@"; }

if [[ $1 == lock ]]; then
  superset=server/src/pingless/installer/superset
  pinning=(pip compile --quiet --python "$tools/bin/python" --generate-hashes
    --custom-compile-command "$toolchain/venv.sh lock")
  compile=("${pinning[@]}" server/pyproject.toml "$toolchain/requirements.in")
  # Users install from the first, on any system and processor.
  uv "${compile[@]}" --universal --fork-strategy fewest --output-file $toolchain/requirements.txt
  uv "${compile[@]}" $toolchain/requirements-dev.in --constraints $toolchain/requirements.txt \
    --output-file $toolchain/requirements-dev.txt
  uv "${pinning[@]}" $superset.in --output-file $superset.txt
  exit
fi

exec 9>build/venv.lock
flock 9

# Launchers hold absolute paths, so a moved checkout or another Python needs a new environment.
base=$({ echo "$venv $tools" && cat $toolchain/requirements*.txt; } | sha256sum)
if [[ $(cat "$venv/.base" 2>/dev/null) != "$base" ]]; then
  uv venv --quiet --clear --python "$tools/bin/python" "$venv"
  echo "$base" >"$venv/.base"
fi

if [[ ! -f $venv/.$1 ]]; then
  echo "Installing Python packages into build/venv" >&2
  quiet=(--quiet)
  [[ -t 2 ]] && quiet=()
  uv pip install "${quiet[@]}" --python "$venv" --require-hashes --requirements "$requirements"
  touch "$venv/.demo" "$venv/.$1"
fi

server=$(cat server/pyproject.toml server/hatch_build.py schema/fields.toml schema/pingless/v1/*.proto | sha256sum)
if [[ $(cat "$venv/.server" 2>/dev/null) != "$server" || ! -f server/src/pingless/v1/__init__.py ]]; then
  uv pip install --quiet --python "$venv" --no-deps --no-build-isolation --reinstall --editable server
  echo "$server" >"$venv/.server"
fi
