# shellcheck shell=bash
# Sourced by the scripts that run tests. Every step runs, whatever failed before it, and `finish` gives the totals.
# A linter counts as one test, and a suite as the tests in its JUnit reports.
passed=0
failed=0
broken=()

step() {
  local name=$1
  shift
  printf '\n== %s\n' "$name"
  "$@" && return
  broken+=("$name")
  return 1
}

check() {
  if step "$@"; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
}

# Usage: suite NAME REPORTS COMMAND...   where REPORTS is a pattern for the JUnit files that COMMAND writes.
suite() {
  local name=$1 pattern=$2 status=0 files=() all=0 bad=0
  shift 2
  step "$name" "$@" || status=1
  mapfile -t files < <(compgen -G "$pattern")
  if ((${#files[@]} > 0)); then
    all=$(cat "${files[@]}" | grep -o '<testcase ' | wc -l)
    bad=$(cat "${files[@]}" | grep -oE '<(failure|error|skipped)[ />]' | wc -l)
  fi
  passed=$((passed + (all > bad ? all - bad : 0)))
  # A suite that crashed or ran nothing has failed, even if it has no failed test to show.
  if ((bad == 0 && (status != 0 || all == 0))); then bad=1; fi
  failed=$((failed + bad))
}

# Usage: part NAME COMMAND...   where COMMAND ends with a `finish` of its own, whose totals are added to these.
part() {
  local totals status=0 good=0 bad=0
  totals=$(mktemp)
  PINGLESS_TOTALS=$totals step "$@" || status=1
  [[ -s $totals ]] && read -r good bad <"$totals"
  rm "$totals"
  # A part that stopped before its tests, as when a build broke, has failed too.
  if ((bad == 0 && (status != 0 || good == 0))); then bad=1; fi
  passed=$((passed + good))
  failed=$((failed + bad))
}

# Usage: await PID LOG   Waits for a background job, and shows what it wrote.
await() {
  local status=0
  wait "$1" || status=$?
  cat "$2"
  return "$status"
}

finish() {
  local name
  echo
  for name in "${broken[@]}"; do echo "Failed: $name"; done
  if [[ ${PINGLESS_TOTALS-} ]]; then
    echo "$passed $failed" >"$PINGLESS_TOTALS"
  else
    echo "$passed passed, $failed failed"
  fi
  ((failed == 0))
}
