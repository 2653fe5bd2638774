#!/bin/sh
# Runs in new user, network and mount namespaces, sets them up, and keeps them open until its input ends.
# Each line of input calls one of the functions below, and is answered with "done", or a complaint and "failed".
# Arguments: the paths of ip and mount, the TUN's name and two addresses, and a folder of replacement files.
ip=$1 mount=$2 tun=$3 ipv4=$4 ipv6=$5 folder=$6
trap '' HUP INT QUIT USR1 USR2 ALRM TERM
trap 'rm -rf "$folder"' EXIT

# Call it once, when the agent has taken the TUN and mapped the user ids.
prepare() {
  exec 9>&-

  # The kernel may have IPv6 switched off.
  if [ "$ipv6" ]; then "$ip" link set "$tun" addrgenmode none 2>/dev/null; fi

  # Ping sockets are a convenience, and a container may have made /proc/sys read-only.
  read -r first _ count </proc/self/gid_map
  last=$((first + count - 1 < 2147483647 ? first + count - 1 : 2147483647))
  { echo "$first $last" >/proc/sys/net/ipv4/ping_group_range; } 2>/dev/null

  # Names that the host's cache daemon looked up for the command would bypass the relay.
  if [ -d /var/run/nscd ]; then "$mount" --no-mtab -t tmpfs tmpfs /var/run/nscd; fi
}

# Usage: route IPV4_MTU IPV6_MTU
# The link has the larger MTU. That keeps it at 1280 or more, below which the kernel would take IPv6 off it.
# A route's own MTU cannot be as large as a link's, so the wider family's route has 0, which stands for the link's.
route() {
  mtu=$(($1 > $2 ? $1 : $2))
  printf '%s\n' "link set lo up" "link set $tun mtu $mtu up" "address replace $ipv4/32 dev $tun" \
    "route replace 0.0.0.0/0 dev $tun mtu $(($1 < mtu ? $1 : 0))" | "$ip" -batch - || return
  if [ "$ipv6" ]; then
    printf '%s\n' "address replace $ipv6/128 dev $tun nodad" \
      "route replace ::/0 dev $tun mtu $(($2 < mtu ? $2 : 0))" | "$ip" -batch - 2>/dev/null || true
  fi
}

# Usage: replace NAME PATH   where NAME is a file in the folder.
replace() {
  # shellcheck disable=SC3013 # Every sh in use has -ef.
  if [ -f "$2" ] && ! [ "$folder/$1" -ef "$2" ]; then "$mount" --no-mtab --bind "$folder/$1" "$2"; fi
}

# A TUN belongs to the network namespace in which it was opened. The agent takes this descriptor and names it.
exec 9<>/dev/net/tun
echo 'done'

while read -r request one two; do
  if "$request" "$one" "$two"; then echo 'done'; else echo failed; fi
done
