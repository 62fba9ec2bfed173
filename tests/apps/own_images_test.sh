#!/usr/bin/env bash
# own_images_test.sh IFM MAKE_IMAGES: the tutorial's path, with names that must stay text.
ifm=$1
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
export XDG_CACHE_HOME=$scratch/cache
"$2" data --images 108 --side 16
sed -i 's/,cross,/,"=1+<b>,""x""",/; s/,water/,<i>/' data/metadata.csv

exits_with 0 "$ifm" train --out run --data data --size 16 --steps 40 "${tiny[@]}"
for text in worst-group best-accuracy "72 training" "<i>"; do contains out "$text"; done
contains err "Decoding 108 images into $scratch/cache/infoflow"
cp out table
exits_with 0 "$ifm" eval run --device cpu
cmp out table
exits_with 0 "$ifm" probe run --device cpu --labels 9 --repair 9
contains out "for the place"
contains run/report.html "The place, read from each layer"
contains run/report.html '=1+&#60;b&#62;,&#34;x&#34;'
if grep -qF -e '<b>,' -e '<i><' -e "$scratch" run/report.html; then fail "a name or a path reached the page as it is"; fi

exits_with 0 "$ifm" predict run data/ring/00001.png --device cpu
for text in "Weights: best-accuracy" "--weights repaired"; do contains err "$text"; done

exits_with 0 "$ifm" train --out "tiny" --data data --size 16 --steps 3 --model cnn4 --width 2 --device cpu
"$2" field --images 18 --side 17
sed -i 's/,cross,/,"=1+<b>,""x""",/' field/metadata.csv
exits_with 0 "$ifm" repair tiny --data field --out repaired --device cpu
for text in "^before" "^last"; do grep -q "$text" out || fail "no row for $text: $(cat out)"; done
contains repaired/report.html "worst-group"
contains repaired/events.out.tfevents.000001 test/last/worst-group

exits_with 0 "$ifm" export run --out 'my "model".onnx'
for text in "Weights: best-accuracy" "--weights repaired" uint8; do contains err "$text"; done
contains 'my "model".onnx' '"=1+<b>,\"x\""'
refuses 2 "ends in .onnx" export run --out run/last.safetensors
refuses 1 "has no weights 'last.plain-head'" export run --out other.onnx --weights last.plain-head

# A path need not be UTF-8, and the report outlives the data.
odd=$'caf\xe9\033[2J'
cp -r data "$odd"
exits_with 0 "$ifm" train --out "$odd-run" --data "$odd" --size 16 --steps 3 --model cnn4 --width 2 --device cpu
cp err log
exits_with 0 "$ifm" eval "$odd-run" --device cpu
cat out err >>log
exits_with 0 "$ifm" predict "$odd-run" "$odd/ring" --device cpu --format csv
if grep -q $'\033' out err log; then fail "a control character was printed"; fi
rm -r "$odd" "$odd-run/state.safetensors"
exits_with 0 "$ifm" report "$odd-run"
for text in "There are no pictures" "worst-group"; do contains "$odd-run/report.html" "$text"; done

mkdir new
cp data/ring/00001.png 'new/a "é",b.PNG'
cp data/cross/00000.png ./@sum.png
predict=("$ifm" predict run new @sum.png --device cpu --weights repaired)
exits_with 0 "${predict[@]}" --top 3 --format csv
cp out out.csv
exits_with 0 "${predict[@]}" --top 3 --format json
python3 - <<'PYTHON'
import csv, json
rows, entries = list(csv.DictReader(open("out.csv", encoding="utf-8"))), json.load(open("out", encoding="utf-8"))
assert [entry["path"] for entry in entries] == ['new/a "é",b.PNG', "@sum.png"]
assert [row["path"] for row in rows] == 3 * ['new/a "é",b.PNG'] + 3 * ["'@sum.png"]
assert {row["class"] for row in rows} == {"'=1+<b>,\"x\"", "ring", "triangle"}
assert abs(sum(guess["probability"] for guess in entries[0]["top"]) - 1) < 1e-9
assert abs(float(rows[3]["probability"]) - entries[1]["probability"]) < 1e-5
PYTHON
echo BM >new/other.bmp
exits_with 1 "${predict[@]}"
contains err "other.bmp: it is a damaged BMP file"
[[ $(wc -l <out) == 2 ]] || fail "the readable images were not predicted: $(cat out)"

refuses 2 "only --method dual" predict run new --texture-head
refuses 2 "--size needs --data" train --out other --size 64
refuses 2 "--data takes tag, tint, grating or none" train --out other --data data --shortcut pixel
refuses 2 "vgg11 needs a --size of 32" train --out other --data data --size 16 --model vgg11
refuses 2 "--size must be a whole number from 0 to 2048" train --out other --data data --size 100000
