# shellcheck shell=bash
# Sourced by the scripts that install something into the user's cache.

# Without this, a step that failed inside $(cached ...) would be ignored.
shopt -s inherit_errexit
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pingless

# Prints a short name for its standard input. A folder named after its recipe is made anew when the recipe changes.
digest() { sha256sum | cut -c1-12; }

# Usage: cached NAME COMMAND...
# Prints the cache's folder NAME. Unless that is complete, COMMAND first fills it, and knows it as $prefix.
cached() {
  local prefix=$cache/$1
  shift
  mkdir -p "$cache"
  (
    flock 9
    [[ -f $prefix/.installed ]] && exit
    echo "Installing $prefix"
    rm -rf "$prefix"
    "$@" 9>&-
    # Written last, so that an interrupted installation is repeated.
    touch "$prefix/.installed"
  ) 9>"$prefix.lock" >&2
  echo "$prefix"
}
