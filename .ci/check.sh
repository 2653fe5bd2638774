#!/usr/bin/env bash
# The body of `make check`, which has put the tools on PATH. Gradle runs only the tests of modules that have changed.
set -uo pipefail

cd "$(dirname "$0")/.." || exit
report=$PWD/build/reports/quick.xml
source .ci/tally.sh
source .ci/linters.sh

rm -f "$report"
lint_all_but_kotlin
lint_kotlin
suite "agent" 'agent/*/build/test-results/test/*.xml' $gradle --quiet --continue test \
  --exclude-task :android:test --exclude-task :android-checks:test
suite "server, the quick tests" "$report" within server pytest --quiet -m quick --junitxml "$report"
finish
