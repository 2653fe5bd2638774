#!/usr/bin/env bash
# The body of `make test-platforms`, which has built what the parts need.
#
# Usage: run.sh PART...
set -uo pipefail

cd -P "$(dirname "$0")/.." || exit
source .ci/tally.sh
reports=$PWD/build/reports/platforms
lab=(build/bin/pingless-lab --)
export PYTHONPATH=$PWD/platforms
# The plugins of the server's tests take a minute to load on User-Mode Linux.
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1

# Usage: pytest_suite NAME COMMAND...   where COMMAND ends with pytest and its arguments.
pytest_suite() {
  rm -f "$reports/$1.xml"
  suite "$1" "$reports/$1.xml" "${@:2}" --quiet --junitxml "$reports/$1.xml"
}

on_art() {
  if ! step "building ART" platforms/art/install.sh build/platforms; then
    failed=$((failed + 1))
    return
  fi
  pytest_suite art "${lab[@]}" pytest platforms/tests/test_art{,_inspect}.py
  pytest_suite art-relay "${lab[@]}" pytest -p relay_suite --on art lab/tests/relay
}

on_old_kernel() {
  pytest_suite "$1" platforms/old-kernel/boot.sh "${1#linux-}" "$reports" \
    "${lab[@]}" pytest -p relay_suite --on old-kernel lab/tests/relay
}

on_arm() { pytest_suite "$1" pytest platforms/tests/test_arm.py --machine "$1"; }

in_containers() { pytest_suite containers platforms/containers/engine.sh pytest platforms/containers; }

declare -A parts=(
  [containers]=in_containers [art]=on_art [linux-5.10]=on_old_kernel [linux-6.1]=on_old_kernel
  [arm64]=on_arm [arm64-16k]=on_arm [arm32]=on_arm [arm32-on-64]=on_arm
)
for name in "${@:-none}"; do
  [[ ${parts[$name]-} ]] && continue
  echo "PLATFORMS has $name. Choose from: $(printf '%s\n' "${!parts[@]}" | sort | xargs)" >&2
  exit 2
done

mkdir -p "$reports"
for name; do "${parts[$name]}" "$name"; done
finish
