#!/bin/bash
# What the guest does through the relay. It prints a line for each client, with "ok" or "failed".
try() { if "${@:2}" >/dev/null; then echo "client: ok $1"; else echo "client: failed $1"; fi; }
fetch() { curl --silent --insecure --max-time 120 "$@"; }
fails_with() { "${@:2}"; (($? == $1)); }

download() { fetch "$1" http://far.example.com/file | cmp - /tmp/www/file; }

upload() {
  timeout 120 nc 203.0.113.1 7000 </tmp/www/file
  for _ in {1..60}; do
    cmp -s /tmp/upload /tmp/www/file && return
    sleep 1
  done
  return 1
}

closed_udp_port() { exec 5<>/dev/udp/203.0.113.1/9 && echo >&5 && timeout 30 cat <&5 2>&1 | grep refused; }

for version in 4 6; do
  try "IPv$version download" download -$version
  try "IPv$version TLS" fetch -$version https://far.example.com/
  try "IPv$version refusal" fails_with 7 fetch -$version http://far.example.com:9/
done
try 'TLS 1.2' fetch -4 --tls-max 1.2 https://far.example.com/
try upload upload
try NXDOMAIN fails_with 6 fetch -4 http://none.example.com/
try ping ping -c1 -W30 203.0.113.1
try 'closed UDP port' closed_udp_port
