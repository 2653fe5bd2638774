#!/bin/sh
# Runs the project's own Gradle, with its own JDK, on agent/.
root=$(cd -P "$(dirname "$0")/.." && pwd)
jdk=$(readlink -f "$root/build/tools/jdk")
JAVA_HOME=$jdk/lib/jvm exec "$jdk/bin/gradle" --project-dir "$root/agent" "$@"
