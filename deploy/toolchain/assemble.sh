#!/usr/bin/env bash
# Lays out what Gradle has built under build/, with launchers in build/bin that use the project's own JDK.
set -euo pipefail

cd "$(dirname "$0")/../.."
rm -rf build/agent build/lab
mkdir -p build/bin build/agent/bin build/lab

cp -r agent/linux/build/install/pingless-agent/lib build/agent/
cp agent/linux/src/main/sh/pingless-agent build/agent/bin/
ln -s ../tools/jdk/lib/jvm build/agent/jre
ln -sfn ../agent/bin/pingless-agent build/bin/pingless-agent

cp -r agent/lab/build/install/pingless-lab/lib build/lab/
cat >build/bin/pingless-lab <<'LAUNCHER'
#!/bin/sh
build=$(readlink -f "$0")
build=${build%/*/*}
export PATH="$build/venv/bin:$build/tools/lab/bin:$PATH"
exec "$build/tools/jdk/lib/jvm/bin/java" -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
  -cp "$build/lab/lib/*" org.pingless.lab.MainKt "$@"
LAUNCHER
chmod +x build/bin/pingless-lab
