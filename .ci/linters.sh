# shellcheck shell=bash
# The linters and type checks. Sourced by check.sh and test.sh, after tally.sh.
gradle=tools/android.sh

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

lint_all_but_kotlin() {
  local scripts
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
}

lint_kotlin() {
  check "ktlint, Android lint and Android 10's API" $gradle --quiet --continue ktlint :android:lintDebug checkAndroidApi
}
