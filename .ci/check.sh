#!/usr/bin/env bash
# The body of `make check`, which has put the tools on PATH. Gradle runs only the tests of modules that have changed.
set -uo pipefail

cd "$(dirname "$0")/.." || exit
report=$PWD/build/reports/quick
source .ci/tally.sh
source .ci/linters.sh

quick=(tests/test_{analysis,batch_properties,bulk,deletion,diagnosis,diagnosis_medians,fields,inference,ingest}.py
  tests/test_{library,manual,naming,networks,party_files,publishing,released,shared_cases,transport}.py)

mkdir -p build/reports
rm -f "$report.xml"
env --default-signal=INT,QUIT --chdir=server pytest --quiet --junitxml "$report.xml" "${quick[@]}" >"$report.log" 2>&1 &
server_tests=$!

lint_all_but_kotlin
lint_kotlin
suite "agent" 'agent/*/build/test-results/test/*.xml' $gradle --quiet --continue test \
  --exclude-task :android:test --exclude-task :android-checks:test
suite "server, the quick tests" "$report.xml" await "$server_tests" "$report.log"
finish
