#!/usr/bin/env bash
# The body of `make test`, which has put the tools on PATH.
set -uo pipefail

cd "$(dirname "$0")/.." || exit
reports=$PWD/build/reports
checks=agent/android/checks/build/test-results
source .ci/tally.sh
source .ci/linters.sh

await_server_tests() {
  local status=0
  wait "$server_tests" || status=$?
  cat "$reports/server.log"
  return "$status"
}

rm -rf "$reports" agent/*/build/test-results "$checks"
# The tests' studies keep their spare ledgers here, and not among the user's.
export XDG_STATE_HOME=$reports/state

lint_all_but_kotlin

# The server's tests need nothing of what follows, and run beside it. Their output is shown when they are counted.
mkdir -p "$reports"
# A background job would otherwise ignore Ctrl-C, and pass that on to the commands under test.
env --default-signal=INT,QUIT --chdir=server pytest --quiet --junitxml "$reports/server.xml" >"$reports/server.log" 2>&1 &
server_tests=$!
trap 'kill -INT "$server_tests"' EXIT

lint_kotlin
check "tests for a phone and for the lab compile" $gradle --quiet :android:compileDebugAndroidTestKotlin testLauncher

suite "agent" 'agent/*/build/test-results/test/*.xml' $gradle --continue test --rerun \
  --exclude-task :android:test --exclude-task :android-checks:test
suite "app" 'agent/android/build/test-results/testDebugUnitTest/*.xml' $gradle :android:testDebugUnitTest --rerun
suite "headers and the API check" "$checks/test/*.xml" $gradle :android-checks:test --rerun
suite "APK and bundle" "$checks/testPackages/*.xml" $gradle testPackages --rerun
suite "system, in the lab" "$reports/lab.xml" \
  build/bin/pingless-lab -- pytest --quiet --junitxml "$reports/lab.xml" lab/tests
suite "packages and deployment" "$reports/deploy.xml" pytest --quiet --junitxml "$reports/deploy.xml" deploy/tests
suite "server" "$reports/server.xml" await_server_tests
trap - EXIT

finish
