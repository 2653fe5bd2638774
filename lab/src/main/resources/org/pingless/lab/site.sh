#!/bin/sh
# Fills the current folder with what the web server needs. The argument lists the certificate's names.
set -e

certify() {
  name=$1
  shift
  openssl req -config /dev/null -x509 -days 30 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
    -subj "/CN=Pingless lab $name" -keyout "$name.key" -out "$name.pem" -addext subjectKeyIdentifier=hash "$@"
}
certify ca -addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign
certify server -CA ca.pem -CAkey ca.key -addext authorityKeyIdentifier=keyid -addext "subjectAltName=$1"

mkdir www
echo "Hello from the Pingless lab." >www/small
head -c 1M /dev/urandom >www/random
# Sparse, so they take no memory.
truncate -s 64M www/large
truncate -s 1T www/endless

# Git's plain HTTP protocol needs only static files.
unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git init --quiet --template= --initial-branch=main repository
cp www/small repository/README
git -C repository add README
git -C repository -c user.name=Lab -c user.email=lab@example.com commit --quiet --message "Add a README"
git -C repository update-server-info
mv repository/.git www/repository.git
