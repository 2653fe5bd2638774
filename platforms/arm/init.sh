#!/bin/bash
# The first process of the guest that boot.sh starts. A server sits 200 ms away, in a namespace of its own.
# tests/test_arm.py reads the lines that begin with "machine:", "client:", "record:" and "status:".
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/busybox HOME=/tmp
JAVA_HOME=$(echo /usr/lib/jvm/java-17-*) && export JAVA_HOME
mkdir -p /busybox /proc /sys /dev /run /var/run /tmp/www && /bin/busybox --install -s /busybox
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t devtmpfs dev /dev && ln -s /proc/self/fd /dev/fd
trap 'poweroff -f' EXIT
for module in /modules/*.ko; do insmod "$module"; done
echo 'root:x:0:0::/tmp:/bin/sh' >/etc/passwd
echo 'root:x:0:' >/etc/group
echo 'nameserver 203.0.113.1' >/etc/resolv.conf
echo '0 0' >/proc/sys/net/ipv4/ping_group_range
echo "machine: $(uname -m) $(getconf LONG_BIT) $(getconf PAGESIZE)"
uname -sr

ip netns add server
ip -batch - <<'END'
link set lo up
link add eth0 type veth peer name eth0 netns server
address add 203.0.113.2/24 dev eth0
address add 2001:db8::2/64 dev eth0 nodad
link set eth0 up
route add default via 203.0.113.1
route add ::/0 via 2001:db8::1
END
ip -n server -batch - <<'END'
link set lo up
address add 203.0.113.1/24 dev eth0
address add 2001:db8::1/64 dev eth0 nodad
link set eth0 up
END
serve() { ip netns exec server "$@" </dev/null &>/dev/null & }
head -c 4000000 /dev/urandom >/tmp/www/file
serve httpd -f -p 80 -h /tmp/www
serve nc -l -p 7000 -e sh -c 'cat >/tmp/upload'
serve dnsmasq -k -u root -g root -R -h -x /tmp/dns.pid --local=/example.com/ \
  --host-record=far.example.com,203.0.113.1,2001:db8::1
serve openssl s_server -www -accept 443 -cert /test/server.pem -key /test/server.key
for port in 53 80 443 7000; do
  until ip netns exec server netstat -lnt | grep -q ":$port "; do sleep 1; done
done
# Neighbours are found before the delay is on.
for server in 203.0.113.1 2001:db8::1; do until ping -c1 $server >/dev/null; do :; done; done
ip netns exec server tc qdisc add dev eth0 root netem delay 200ms limit 100000

through_agent() {
  PINGLESS_JAVA_OPTIONS=-XX:TieredStopAtLevel=1 \
    /test/bin/pingless-agent run --jsonl /tmp/records -- bash /test/clients.sh
}

through_engine_host() {
  local host
  mkfifo /tmp/input
  "$JAVA_HOME/bin/java" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp '/test/host/*' \
    org.pingless.platforms.EngineHostKt '{}' </tmp/input >/tmp/records &
  host=$!
  exec 7>/tmp/input
  until grep -qs ^ready /tmp/records; do kill -0 $host && sleep 1 || return; done
  ip netns add app
  ip link set tun0 netns app
  ip -n app -batch - <<'END'
link set tun0 up
address add 192.0.2.2/32 dev tun0
address add 2001:db8:3::2/128 dev tun0 nodad
route add 0.0.0.0/0 dev tun0
route add ::/0 dev tun0
END
  ip netns exec app bash /test/clients.sh
  exec 7>&-
  wait $host
}

# The Linux agent is for 64-bit processes only, whereas the engine under it is for all.
if [[ $(getconf LONG_BIT) == 64 ]]; then through_agent; else through_engine_host; fi
echo "status: $?"
sed -n 's/^{/record: &/p' /tmp/records
