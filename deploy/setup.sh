#!/bin/sh
# Asks a few questions, and writes the settings from which Compose runs a public study. It needs only Docker.
#
# Usage: deploy/setup.sh [FLAG...]   --help lists the flags, which answer the questions for a script.
set -eu

cd -P "$(dirname "$0")/.."
docker build --file deploy/images/Dockerfile --target server --tag pingless-server . >&2

terminal=
if [ -t 0 ]; then terminal=--tty; fi
# As the caller, who will own the files. SELinux would otherwise keep the container from them.
exec docker run --rm --interactive $terminal --network none --user "$(id -u):$(id -g)" --security-opt label=disable \
  --env HOME=/tmp --env PINGLESS_ACCOUNT_ID --env PINGLESS_LICENCE_KEY --volume "$PWD:/clone" --workdir /clone \
  pingless-server pingless configure "$@"
