#!/usr/bin/env bash
# Lays out what Gradle has built under build/, with launchers in build/bin that use the project's own JDK.
set -euo pipefail

cd -P "$(dirname "$0")/.."
jdk=$PWD/build/tools/jdk/lib/jvm
lib=$PWD/build/agent/lib
classes=$PWD/build/agent/classes.txt
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Otherwise each start would unpack them into a temporary folder.
unpack_native_libraries() {
  local machine
  machine=$(uname -m)
  (
    cd "$scratch"
    "$jdk/bin/jar" -xf "$lib"/jna-*.jar "com/sun/jna/linux-${machine/_/-}/libjnidispatch.so"
    "$jdk/bin/jar" -xf "$lib"/sqlite-jdbc-*.jar "org/sqlite/native/Linux/$machine/libsqlitejdbc.so"
    "$jdk/bin/jar" -xf "$lib"/conscrypt-*.jar "META-INF/native/libconscrypt_openjdk_jni-linux-${machine/aarch/aarch_}.so"
  )
  find "$scratch" -name '*.so' -exec mv {} "$lib" \;
}

# Archives the classes that `run` loads, which cuts its start to a third. The trial run has no network at all.
# Where it cannot be made, `run` will say why when it is used.
archive_classes() {
  PINGLESS_JAVA_OPTIONS="-Xshare:off -XX:DumpLoadedClassList=$scratch/classes" unshare --map-root-user --net \
    build/bin/pingless-agent run --state "$scratch/state" --jsonl /dev/null --dns 192.0.2.1 -- \
    curl --silent --noproxy '*' http://example.com/ http://192.0.2.1/ &>/dev/null || true
  "$jdk/bin/jar" -tf "$lib"/relay-*.jar | sed -n 's/\.class$//p' >>"$scratch/classes"
  cp "$scratch/classes" "$classes"
  "$jdk/bin/java" -Xshare:dump -XX:SharedClassListFile="$scratch/classes" -XX:SharedArchiveFile="$lib/classes.jsa" \
    -Xlog:disable -cp "$lib/*" >/dev/null
}

rm -rf build/agent build/lab
mkdir -p build/bin build/agent/bin build/lab

cp -r agent/linux/build/install/pingless-agent/lib build/agent/
cp agent/linux/src/main/sh/pingless-agent build/agent/bin/
ln -s ../tools/jdk/lib/jvm build/agent/jre
ln -sfn ../agent/bin/pingless-agent build/bin/pingless-agent
unpack_native_libraries
archive_classes

cp -r lab/build/install/pingless-lab/lib build/lab/
cat >build/bin/pingless-lab <<'LAUNCHER'
#!/bin/sh
build=$(readlink -f "$0")
build=${build%/*/*}
# nginx is taken from sbin, because the wrapper in bin fails on a path with a space.
export PATH="$build/venv/bin:$build/tools/lab/sbin:$build/tools/lab/bin:$PATH"
exec "$build/tools/jdk/lib/jvm/bin/java" -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
  -cp "$build/lab/lib/*" org.pingless.lab.MainKt "$@"
LAUNCHER
chmod +x build/bin/pingless-lab
