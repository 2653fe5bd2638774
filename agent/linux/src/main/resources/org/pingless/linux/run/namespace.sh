#!/bin/sh
# Runs in new user, network and mount namespaces, sets them up, and keeps them open until its input ends.
# Arguments: the paths of ip and mount, the TUN's name, MTU and two addresses, and a folder of files for /etc.
set -e
ip=$1 mount=$2 tun=$3 mtu=$4 ipv4=$5 ipv6=$6 etc=$7
trap '' HUP INT QUIT USR1 USR2 ALRM TERM
trap 'rm -rf "$etc"' EXIT

# A TUN belongs to the network namespace in which it was opened. The agent takes this descriptor and names it.
exec 9<>/dev/net/tun
echo opened
read -r _
exec 9>&-

# The kernel may have IPv6 switched off.
if [ "$ipv6" ]; then "$ip" link set "$tun" addrgenmode none 2>/dev/null || true; fi
printf '%s\n' "link set lo up" "link set $tun mtu $mtu up" "address add $ipv4/32 dev $tun" \
  "route add 0.0.0.0/0 dev $tun" | "$ip" -batch -
if [ "$ipv6" ]; then
  printf '%s\n' "address add $ipv6/128 dev $tun nodad" "route add ::/0 dev $tun" | "$ip" -batch - 2>/dev/null || true
fi

# Ping sockets are a convenience, and a container may have made /proc/sys read-only.
read -r group _ </proc/self/gid_map
{ echo "$group $group" >/proc/sys/net/ipv4/ping_group_range; } 2>/dev/null || true

# Names that the host's cache daemon looked up for the command would bypass the relay.
if [ -d /var/run/nscd ]; then "$mount" --no-mtab -t tmpfs tmpfs /var/run/nscd; fi

# Each line of input asks for the files to be put in place again.
while :; do
  for file in "$etc"/*; do
    target=/etc/${file##*/}
    # shellcheck disable=SC3013 # Every sh in use has -ef.
    if [ -f "$target" ] && ! [ "$file" -ef "$target" ]; then "$mount" --no-mtab --bind "$file" "$target"; fi
  done
  echo ready
  read -r _ || break
done
