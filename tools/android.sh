#!/usr/bin/env bash
# Runs Gradle with the Android app included. It uses the SDK in ANDROID_HOME or, if that is unset, a stand-in that it
# writes into the user's cache. Needs build/tools/jdk and build/tools/android.
#
# Usage: android.sh GRADLE_ARGUMENT...
set -euo pipefail

root=$(cd -P "$(dirname "$0")/.." && pwd)
jdk=$(readlink -f "$root/build/tools/jdk")
jdks=-Dorg.gradle.java.installations.paths=$(readlink -f "$root/build/tools/android")/lib/jvm

# shellcheck source=tools/cache.sh
source "$root/tools/cache.sh"

write_stand_in() {
  echo "ANDROID_HOME is not set, so a stand-in for the Android SDK is written."
  JAVA_HOME=$jdk/lib/jvm "$jdk/bin/gradle" --quiet --no-daemon --project-dir "$root/agent/android/sdk" "$jdks" \
    standInSdk -Pinto="$prefix"
}

if [[ -z ${ANDROID_HOME:-} ]]; then
  recipe=$(cat "$root"/agent/android/sdk/{build.gradle.kts,src/main/java/*.java} | digest)
  ANDROID_HOME=$(cached "android-sdk-$recipe" write_stand_in)
  export ANDROID_HOME
  set -- -Pandroid.builder.sdkDownload=false "$@"
fi

exec "$root/tools/gradle.sh" -PwithAndroid "$jdks" "$@"
