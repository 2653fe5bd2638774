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
declare -A started
trap 'kill -INT "${started[@]}"' EXIT

# Usage: start NAME FOLDER ARGUMENT...
start() {
  # A background job would otherwise ignore Ctrl-C, and pass that on to the commands under test.
  env --default-signal=INT,QUIT --chdir="$2" pytest --quiet --junitxml "$reports/$1.xml" "${@:3}" >"$reports/$1.log" 2>&1 &
  started[$1]=$!
}

# Usage: collect TITLE NAME
collect() { suite "$1" "$reports/$2.xml" await "${started[$2]}" "$reports/$2.log"; }

# One process would take longer over the server's tests than all the others do together.
start server server --ignore-glob='tests/test_[r-z]*'
start deploy . deploy/tests

lint_kotlin
check "tests for a phone and for the lab compile" $gradle --quiet :android:compileDebugAndroidTestKotlin testLauncher

suite "agent" 'agent/*/build/test-results/test/*.xml' $gradle --continue test --rerun \
  --exclude-task :android:test --exclude-task :android-checks:test
suite "app" 'agent/android/build/test-results/testDebugUnitTest/*.xml' $gradle :android:testDebugUnitTest --rerun
start server-rest server --ignore-glob='tests/test_[!r-z]*'
suite "headers and the API check" "$checks/test/*.xml" $gradle :android-checks:test --rerun
suite "APK and bundle" "$checks/testPackages/*.xml" $gradle testPackages --rerun
suite "system, in the lab" "$reports/lab.xml" \
  build/bin/pingless-lab -- pytest --quiet --junitxml "$reports/lab.xml" lab/tests
collect "packages and deployment" deploy
collect "server" server
collect "server, the rest" server-rest
trap - EXIT

finish
