#!/usr/bin/env bash
# Builds the images of a clone with buildah, as pingless-TARGET:TAG. Run it through engine.sh.
# No registry is asked: each base image is made here, from Debian's packages and the project's locked programs.
#
# Usage: images.sh CLONE TAG TARGET...
set -euo pipefail

here=$(dirname "$(realpath "$0")")
tools=$here/../../build/tools
# shellcheck source=tools/debian.sh
source "$here/../../tools/debian.sh"
clone=$1

system=$(debian_packages bookworm-amd64 base-files base-passwd bash coreutils dash grep libc-bin libstdc++6 passwd sed)
busybox=$(debian_packages this busybox-static)
postgres=$(python -c 'from pingless.installer.postgres import install; print(install())')

# Each of these fills the folder $root, and may set up the container $container.
debian() {
  cp -a "$system/." "$root"
  cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
  cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
  chmod 1777 "$root/tmp"
}

python_base() {
  local authorities=/etc/ssl/certs/ca-certificates.crt
  debian
  cp -a "$tools/python/." "$root/usr/local"
  # This machine's authorities include any that a company or campus has added for its proxy.
  install -D -m 644 $authorities "$root$authorities"
  rm "$root/usr/local/bin/uv"
  sed -i '1c#!/usr/local/bin/python' "$root/usr/local/bin/pip"
  buildah config --env={SSL_CERT_FILE,PIP_CERT,CURL_CA_BUNDLE}=$authorities --env LANG=C.UTF-8 "$container"
}

caddy_base() {
  mkdir -p "$root"/{bin,etc,srv,usr/bin,usr/local/bin}
  cp "$(find "$busybox" -type f -name busybox -path '*/bin/*')" "$root/bin"
  chroot "$root" /bin/busybox --install -s /bin
  cp -L "$tools/services/bin/caddy" "$root/usr/bin"
  # conda-forge's build needs no library, but names the loader.
  install -D "$system/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$root/lib64/ld-linux-x86-64.so.2"
}

micromamba_base() { install -D "$(command -v micromamba)" "$root/bin/micromamba"; }

timescaledb_base() {
  debian
  # PostgreSQL finds its time zones where it was installed.
  mkdir -p "$root$postgres"
  cp -a "$postgres/." "$root$postgres"
  chmod -R a+rX "$root"
  echo postgres:x:70:70::/var/lib/postgresql:/bin/sh >>"$root/etc/passwd"
  install -d -o 70 -g 70 -m 700 "$root/var/lib/postgresql/data"
  install "$here/postgres.sh" "$root/entry"
  buildah config --env "PATH=$postgres/bin:/usr/bin:/bin" --entrypoint '["/entry"]' --stop-signal SIGINT "$container"
}

declare -A made_from=(
  [python]="$system $(realpath "$tools/python")"
  [caddy]="$busybox $(sha256sum <"$tools/services/bin/caddy")"
  [micromamba]=$(micromamba --version)
  [timescaledb]="$system $postgres $(cat "$here/postgres.sh")"
)
mapfile -t names < <(sed -nE 's/^(FROM| *image:) (\S+:\S+).*/\2/p' "$clone"/{deploy/images/Dockerfile,docker-compose.yml})
for name in "${names[@]}"; do
  kind=$(basename "${name%:*}")
  recipe=$({ declare -f debian "${kind}_base" && echo "${made_from[$kind]}"; } | digest)
  if ! podman image exists "$kind-base:$recipe"; then
    container=$(buildah from scratch)
    root=$(buildah mount "$container")
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    "${kind}_base"
    chmod 755 "$root"
    buildah commit --quiet --rm "$container" "$kind-base:$recipe"
  fi
  buildah tag "$kind-base:$recipe" "docker.io/$name"
done

for target in "${@:3}"; do
  # micromamba would otherwise trust only the authorities that came with this Python.
  buildah build --pull-never --layers --file "$clone/deploy/images/Dockerfile" --target "$target" \
    --volume /etc/ssl/certs/ca-certificates.crt:/usr/local/ssl/cacert.pem:ro --tag "pingless-$target:$2" "$clone"
done
podman image prune --force >/dev/null
