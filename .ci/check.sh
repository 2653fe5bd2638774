#!/usr/bin/env bash
# The body of `make test`, which has put the tools on PATH.
set -uo pipefail

cd "$(dirname "$0")/.." || exit
reports=$PWD/build/reports
gradle=tools/android.sh
checks=agent/android/checks/build/test-results
source .ci/tally.sh

within() (cd "$1" && "${@:2}")

shell_scripts() {
  find .ci agent deploy lab platforms server tools -name build -prune -o \
    -type f \( -name '*.sh' -o -path .ci/run -o -path '*/main/sh/*' \) -print
}

schema_is_recorded() {
  buf breaking schema/released.binpb --against schema --config schema/buf.yaml && return
  echo "The schema has additions that are not recorded as released: run make release-schema"
  return 1
}

go_is_formatted() {
  local changes
  changes=$(build/tools/clients/bin/gofmt -d lab/tests) && [[ -z $changes ]] && return
  echo "$changes"
  return 1
}

caddyfile_is_formatted() {
  build/tools/services/bin/caddy fmt deploy/images/Caddyfile | diff deploy/images/Caddyfile -
}

await_server_tests() {
  local status=0
  wait "$server_tests" || status=$?
  cat "$reports/server.log"
  return "$status"
}

rm -rf "$reports" agent/*/build/test-results "$checks"
# The tests' studies keep their spare ledgers here, and not among the user's.
export XDG_STATE_HOME=$reports/state
mapfile -t scripts < <(shell_scripts)

check "buf lint" buf lint schema
check "buf format" buf format --diff --exit-code schema
check "buf breaking" buf breaking schema --against schema/released.binpb
check "released schema" schema_is_recorded
check "shellcheck" shellcheck "${scripts[@]}"
check "ruff check" ruff check .
check "ruff format" ruff format --check .
check "the server's layers" within server lint-imports --no-cache
check "mypy, server" within server mypy
check "mypy, lab" within lab mypy
check "mypy, platforms" within platforms mypy
check "Caddyfile format" caddyfile_is_formatted
check "gofmt" go_is_formatted

# The server's tests need nothing of what follows, and run beside it. Their output is shown when they are counted.
mkdir -p "$reports"
# A background job would otherwise ignore Ctrl-C, and pass that on to the commands under test.
env --default-signal=INT,QUIT --chdir=server pytest --quiet --junitxml "$reports/server.xml" >"$reports/server.log" 2>&1 &
server_tests=$!
trap 'kill -INT "$server_tests"' EXIT

check "ktlint" $gradle --quiet ktlint
check "Android lint" $gradle --quiet :android:lintDebug
check "Android 10's API" $gradle --quiet checkAndroidApi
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
