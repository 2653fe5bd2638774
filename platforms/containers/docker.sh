#!/usr/bin/env bash
# Stands for `docker`: Docker's own Compose, with podman as the engine.
set -euo pipefail

[[ $1 == compose ]] && exec "$(dirname "$(realpath "$0")")/../../build/tools/services/bin/docker-compose" "${@:2}"
exec podman "$@"
