#!/bin/sh
# Runs in new user, network and mount namespaces, sets them up, and keeps them open until its input ends.
# Arguments: the paths of ip and mount, the TUN's name, MTU and two addresses, and a folder of files for /etc.
set -e
ip=$1 mount=$2 tun=$3 mtu=$4 ipv4=$5 ipv6=$6 etc=$7

# A TUN belongs to the network namespace in which it was opened. The agent takes this descriptor and names it.
exec 9<>/dev/net/tun
echo opened
read -r _
exec 9>&-

{
  echo "link set lo up"
  if [ "$ipv6" ]; then echo "link set $tun addrgenmode none"; fi
  echo "link set $tun mtu $mtu up"
  echo "address add $ipv4/32 dev $tun"
  echo "route add 0.0.0.0/0 dev $tun"
  if [ "$ipv6" ]; then
    echo "address add $ipv6/128 dev $tun nodad"
    echo "route add ::/0 dev $tun"
  fi
} | "$ip" -batch -

# Ping sockets are a convenience, and a container may have made /proc/sys read-only.
read -r group _ </proc/self/gid_map
{ echo "$group $group" >/proc/sys/net/ipv4/ping_group_range; } 2>/dev/null || true

for file in "$etc"/*; do
  if [ -e "$file" ]; then "$mount" --no-mtab --bind "$file" "/etc/${file##*/}"; fi
done
# Names that the host's cache daemon looked up for the command would bypass the relay.
if [ -d /var/run/nscd ]; then "$mount" --no-mtab -t tmpfs tmpfs /var/run/nscd; fi

echo ready
read -r _ || true
