#!/usr/bin/env bash
# Builds the server's wheel and source package, and the Linux agent's archive, from what `make build` has left.
#
# Usage: dist.sh FOLDER
set -euo pipefail

mkdir -p "$1"
out=$(realpath "$1")
cd -P "$(dirname "$0")/.."
jdk=$PWD/build/tools/jdk/lib/jvm
name=pingless-agent-$(sed -n 's/^version=//p' agent/gradle.properties)-linux-$(uname -m)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The wheel is built from the source package, which shows that to be whole.
build/tools/python/bin/uv build --quiet --no-build-isolation --no-create-gitignore --python build/venv \
  --out-dir "$out" server

agent=$scratch/$name
mkdir -p "$agent/lib"
cp -r build/agent/bin LICENSE "$agent"
cp docs/reference/agent.md "$agent/README.md"
cp build/agent/lib/*.{jar,so} "$agent/lib"
"$jdk/bin/jlink" --output "$agent/jre" --no-header-files --no-man-pages --strip-java-debug-attributes \
  --add-modules java.base,java.logging,java.sql,jdk.crypto.ec,jdk.net,jdk.unsupported
# Only the runtime's own classes: an archive that names a jar is void once the folder has moved.
"$agent/jre/bin/java" -Xshare:dump -XX:SharedClassListFile=build/agent/classes.txt -Xlog:disable \
  -XX:SharedArchiveFile="$agent/lib/classes.jsa" -cp "$scratch/nothing" >/dev/null
tar --create --gzip --owner=0 --group=0 --numeric-owner --sort=name --mode=u+w,go=u-w \
  --directory "$scratch" --file "$out/$name.tar.gz" "$name"
