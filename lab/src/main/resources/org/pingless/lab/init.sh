#!/bin/sh
# Process 1 of the lab. It stays a shell because a shell reaps orphans, such as a database that detaches itself.
# When it ends, the kernel ends every other process and drops these mounts. The arguments start the JVM.
set -e
mount --no-mtab -t tmpfs tmpfs /dev/shm
mkdir "$PINGLESS_LAB" "$TMPDIR"
cd "$PINGLESS_LAB"

touch internet router device resolv.conf
mount --no-mtab --bind /proc/self/ns/net internet
unshare --net=router true
unshare --net=device true
mount --no-mtab --bind resolv.conf /etc/resolv.conf

# A name service of the host, reached through a socket file, would ask the real network.
printf '%s\n' 'passwd: files' 'group: files' 'hosts: files dns' >nsswitch.conf
if [ -e /etc/nsswitch.conf ]; then mount --no-mtab --bind nsswitch.conf /etc/nsswitch.conf; fi
if [ -d /var/run/nscd ]; then mount --no-mtab -t tmpfs tmpfs /var/run/nscd; fi

cd "$OLDPWD"
trap : INT
"$@"
exit
