#!/usr/bin/env bash
# report_test.sh IFM: the report's numbers, and the files that predict writes.
ifm=$1
check=$(dirname "$0")/report_checks.py
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
export XDG_CACHE_HOME=$scratch/cache
"$check" plant
small=(--device cpu --precision fp32 --model cnn4 --width 4 --size 32 --batch 16 --flip false --shift 0 --erase 0)

# Two in five of the test labels are wrong, and none of the others.
exits_with 0 "$ifm" train --out run --data data --steps 80 --fit centre "${small[@]}"
exits_with 0 "$ifm" predict run data/test --device cpu --format json
cp out guesses
"$check" page run/report.html guesses
for text in "Validation is far better than testing" "The most confident errors"; do contains run/report.html "$text"; done

# A run that stored no guesses gives the same page.
cp -r run untested
rm untested/guesses.json
exits_with 0 "$ifm" report untested
"$check" page untested/report.html guesses

# A switch takes a value only if that is true or false.
exits_with 0 "$ifm" train --out other --data named --class-in-name --steps 3 --seed 5 "${small[@]}"
if grep -q "far better" other/report.html; then fail "validation is no better here"; fi
exits_with 0 "$ifm" eval other --device cpu
cp out table
for flags in --class-in-name "--class-in-name true" --class-in-name=true --graph "--graph false"; do
  read -ra words <<<"$flags"
  exits_with 0 "$ifm" eval "${words[@]}" other --device cpu
  cmp out table
done
refuses 2 "true or false" eval --class-in-name=maybe other

exits_with 0 "$ifm" report run other
for row in "seed</td><td class=\"name\">0</td><td class=\"name\">5<" ">fit</td>"; do contains report.html "$row"; done
if grep -qF ">width</td>" report.html; then fail "a shared setting is listed as a difference"; fi

# An unreadable file has no line and no row. Two inputs have the same name.
echo "no image" >photos/broken.png
inputs=(photos data/test/blue/2.png data/train/blue/2.png)
exits_with 1 "$ifm" predict run "${inputs[@]}" --device cpu --top 3 --format json --embeddings rows.npy --heat-maps maps
"$check" embeddings rows.npy out run/best-accuracy.safetensors
"$check" heat out
[[ -f maps/2.heat.png && -f maps/2-2.heat.png ]] || fail "a heat map is missing: $(ls maps)"

rm photos/broken.png
cp -r photos before
ln photos/turned.png linked.npy
refuses 2 "would replace the input" predict run photos --embeddings photos/../photos/wide.png
refuses 2 "would replace the input" predict run photos --embeddings linked.npy
refuses 1 "is not a NumPy file" predict run photos --embeddings run/last.safetensors
diff -r photos before
exits_with 0 "$ifm" predict run photos --device cpu --heat-maps photos --embeddings rows.npy
refuses 2 "would replace the input" predict run photos --heat-maps photos

# The numbers outlive the data.
rm -r data
exits_with 0 "$ifm" report run
"$check" page run/report.html guesses
for text in "There are no pictures" "far better"; do contains run/report.html "$text"; done

exits_with 0 "$ifm" train --out many --data crowd --steps 2 "${small[@]}"
for text in "The commonest mistakes" "The other 190"; do contains many/report.html "$text"; done
(($(wc -c <many/report.html) < 300000)) || fail "the page of 200 classes has $(wc -c <many/report.html) bytes"
