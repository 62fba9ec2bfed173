#!/usr/bin/env bash
# get_data_test.sh GET_DATA: the download script, against a server on this machine.
get_data=$1
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"

mkdir -p site dtd/images/banded
echo texture >dtd/images/banded/1.jpg
tar -czf site/dtd-r1.0.1.tar.gz dtd
for name in {train,t10k}-{images-idx3,labels-idx1}-ubyte; do echo "$name" >"site/$name"; done
(cd site && md5sum -- * >../sums && gzip ./*-ubyte)
python3 -u -m http.server 0 --bind 127.0.0.1 --directory site >server 2>requests &
wait_for grep -qs port server
MNIST_URL=http://127.0.0.1:$(grep -oP 'port \K\d+' server)
export MNIST_URL DTD_URL=$MNIST_URL/dtd-r1.0.1.tar.gz CHECKSUMS=$PWD/sums no_proxy=127.0.0.1

exits_with 0 "$get_data" "my data"
cmp site/t10k-labels-idx1-ubyte.gz "my data/mnist/t10k-labels-idx1-ubyte.gz"
contains "my data/dtd/images/banded/1.jpg" texture
exits_with 0 "$get_data" "my data"
[[ $(grep -c GET requests) == 5 ]] || fail "files were downloaded again"

echo mine | gzip >"my data/mnist/t10k-labels-idx1-ubyte.gz"
exits_with 1 "$get_data" "my data"
contains err "is not MNIST's file"

echo damage >>site/dtd-r1.0.1.tar.gz
exits_with 1 "$get_data" damaged
contains err "wrong checksum"
[[ $(ls -A damaged) == mnist ]] || fail "a damaged download was kept"

rm site/train-images-idx3-ubyte.gz
exits_with 1 "$get_data" absent
contains err "cannot download"
