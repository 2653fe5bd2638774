#!/usr/bin/env bash
# Runs a class of platforms/host on ART, with the engine from build/pingless.apk or else from PINGLESS_TESTED_APK.
# There is no boot image, so the core libraries start out interpreted too, and ART logs a few lines about that.
#
# Usage: dalvikvm.sh [--framework] [ART_OPTION...] CLASS [ARGUMENT...]
set -euo pipefail

build=$(cd -P "$(dirname "$0")/../../build" && pwd)
art=$build/platforms
debian=$art/debian/usr/lib/x86_64-linux-gnu/android
classes=${PINGLESS_TESTED_APK:-$build/pingless.apk}:$art/gradle/art/dex.jar
# Opening the framework takes a while, and the relay needs none of it.
if [[ $1 == --framework ]]; then
  classes+=:$art/java/framework.jar:$art/gradle/art
  shift
fi

export ANDROID_ROOT=$art/java ANDROID_RUNTIME_ROOT=$art/java ANDROID_TZDATA_ROOT=$art/java ANDROID_DATA=$art
export ANDROID_LOG_TAGS=${ANDROID_LOG_TAGS:-*:w} LD_LIBRARY_PATH=$art/native:$debian
# ART looks for this library by its name without a version.
export LD_PRELOAD=libnativehelper.so
# JNA's and SQLite's native halves are the Linux agent's, since the APK's need Android's C library.
exec "$art/native/dalvikvm" -Xbootclasspath:"$art/java/core.jar" -Ximage:"$art/none.art" -Xnoimage-dex2oat -Xmx512m \
  -Xusejit:true -Djava.library.path="$art/native:$art/gradle/art:$build/agent/lib" \
  -Djna.boot.library.path="$build/agent/lib" -Dorg.sqlite.lib.path="$build/agent/lib" -cp "$classes" "$@"
