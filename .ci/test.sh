#!/usr/bin/env bash
# The body of `make test`, which has put the tools on PATH.
set -uo pipefail

cd "$(dirname "$0")/.." || exit
reports=$PWD/build/reports
checks=agent/android/checks/build/test-results
source .ci/tally.sh
source .ci/linters.sh

rm -rf "$reports" agent/*/build/test-results "$checks"
# The tests' studies keep their spare ledgers here, and not among the user's.
export XDG_STATE_HOME=$reports/state

lint_all_but_kotlin

# The server's and the packages' tests need nothing of what follows, and run beside it.
mkdir -p "$reports"
# A background job would otherwise ignore Ctrl-C, and pass that on to the commands under test.
env --default-signal=INT,QUIT --chdir=server pytest --quiet --junitxml "$reports/server.xml" >"$reports/server.log" 2>&1 &
server_tests=$!
env --default-signal=INT,QUIT pytest --quiet --junitxml "$reports/deploy.xml" deploy/tests >"$reports/deploy.log" 2>&1 &
deploy_tests=$!
trap 'kill -INT "$server_tests" "$deploy_tests"' EXIT

lint_kotlin
check "tests for a phone and for the lab compile" $gradle --quiet :android:compileDebugAndroidTestKotlin testLauncher

suite "agent" 'agent/*/build/test-results/test/*.xml' $gradle --continue test --rerun \
  --exclude-task :android:test --exclude-task :android-checks:test
suite "app" 'agent/android/build/test-results/testDebugUnitTest/*.xml' $gradle :android:testDebugUnitTest --rerun
suite "headers and the API check" "$checks/test/*.xml" $gradle :android-checks:test --rerun
suite "APK and bundle" "$checks/testPackages/*.xml" $gradle testPackages --rerun
suite "system, in the lab" "$reports/lab.xml" \
  build/bin/pingless-lab -- pytest --quiet --junitxml "$reports/lab.xml" lab/tests
suite "packages and deployment" "$reports/deploy.xml" await "$deploy_tests" "$reports/deploy.log"
suite "server" "$reports/server.xml" await "$server_tests" "$reports/server.log"
trap - EXIT

finish
