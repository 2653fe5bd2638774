#!/usr/bin/env bash
# The body of `make check`, which has put the tools on PATH. Gradle runs only the tests of modules that have changed.
set -uo pipefail

cd "$(dirname "$0")/.." || exit
report=$PWD/build/reports/quick.xml
source .ci/tally.sh
source .ci/linters.sh

quick=(tests/test_{analysis,batch_properties,bulk,deletion,diagnosis,diagnosis_medians,fields,inference,ingest}.py
  tests/test_{library,manual,naming,networks,party_files,publishing,released,shared_cases,transport}.py)

rm -f "$report"
lint_all_but_kotlin
lint_kotlin
suite "agent" 'agent/*/build/test-results/test/*.xml' $gradle --quiet --continue test \
  --exclude-task :android:test --exclude-task :android-checks:test
suite "server, the quick tests" "$report" within server pytest --quiet --junitxml "$report" "${quick[@]}"
finish
