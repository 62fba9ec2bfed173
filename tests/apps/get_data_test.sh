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

# The photographs are fetched only when they are named.
export WATERBIRDS_URL=$MNIST_URL/birds.tar.gz BAR_URL=$MNIST_URL/bar.tar.gz CIFAR10_URL=$MNIST_URL/cifar.tar.gz
mkdir -p waterbird_complete95_forest2water2 BAR-1364/{train,test,assets} cifar-10-batches-bin
echo path,y >waterbird_complete95_forest2water2/metadata.csv
for name in "train/pole vaulting_0.jpg" train/diving_1.jpg test/diving_2.jpg assets/a.jpg; do echo "$name" >"BAR-1364/$name"; done
printf 'cat\ndog\n\n' >cifar-10-batches-bin/batches.meta.txt
for name in data_batch_{1..5} test_batch; do
  python3 -c 'import sys; sys.stdout.buffer.write(bytes([1, *range(32), *[0] * 992, *[50] * 1024, *[99] * 1024]))' \
    >"cifar-10-batches-bin/$name.bin"
done
tar -czf site/birds.tar.gz waterbird_complete95_forest2water2
tar -czf site/bar.tar.gz BAR-1364
tar -czf site/cifar.tar.gz cifar-10-batches-bin
{
  sha256sum <site/birds.tar.gz | sed s/-/waterbird_complete95_forest2water2.tar.gz/
  (cd BAR-1364 && sha256sum test/* train/*) | sha256sum | sed s/-/bar-images/
  md5sum <site/cifar.tar.gz | sed s/-/cifar-10-binary.tar.gz/
} >>sums

for _ in 1 2; do exits_with 0 "$get_data" "my photos" waterbirds bar cifar10; done
contains out 'ifm train --data my\ photos/bar '
[[ $(grep -cE 'GET /(birds|bar|cifar)' requests) == 3 ]] || fail "each set was not downloaded once"
[[ $(ls -Am "my photos") == "bar, cifar10, waterbirds" && $(ls -Am "my photos/bar") == "test, train" ]] ||
  fail "other files came"
contains "my photos/waterbirds/metadata.csv" path,y
contains "my photos/bar/train/pole vaulting/pole vaulting_0.jpg" pole
contains "my photos/bar/test/diving/diving_2.jpg" diving
cmp "my photos"/cifar10/{train/dog/00004,test/dog/00000}.png
python3 - "my photos/cifar10/test/dog/00000.png" <<'PYTHON' || fail "the pixels are wrong"
import sys, zlib
rows = zlib.decompress(open(sys.argv[1], "rb").read().partition(b"IDAT")[2])
sys.exit(rows[:7] != bytes([0, 0, 50, 99, 1, 50, 99]) or rows[97:104] != bytes([0, 0, 50, 99, 0, 50, 99]))
PYTHON

echo changed >BAR-1364/test/diving_2.jpg
tar -czf site/bar.tar.gz BAR-1364
echo damage | tee -a site/birds.tar.gz >>site/cifar.tar.gz
for set in waterbirds bar cifar10; do
  exits_with 1 "$get_data" refused "$set"
  contains err "wrong checksum"
done
[[ -z $(ls -A refused) ]] || fail "a damaged download was kept"
exits_with 1 "$get_data" refused birds
contains err "there is no set 'birds'"
exits_with 1 "$get_data" waterbirds
contains err "name the folder first"
