# shellcheck shell=bash disable=SC2154
# The guest's first process. boot.sh puts the values of its variables in front.
export TMPDIR=/tmp HOME=/tmp PYTHONDONTWRITEBYTECODE=1
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tmpfs run /run
mkdir -p /dev/shm && mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd && ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr
mount -t hostfs -o "$writable" none "$writable"
for module in crc-ccitt ipv6 tun veth sch_tbf tcp_bbr; do
  find "$kernel/" -name "$module.ko" -exec "$busybox" insmod {} \;
done
# The checkout may be under the machine's /tmp.
mkdir /run/tmp && mount --rbind /tmp /run/tmp && mount -t tmpfs tmp /tmp && ln -s /run/tmp/* /tmp
"$busybox" ip link set lo up

cd "$folder" && "${command[@]}"
status=$?
echo "$(uname -sr): status $status"
"$busybox" poweroff -f
