#!/usr/bin/env bash
# command_line_test.sh IFM MAKE_IMAGES: the program as its users meet it.
ifm=$1
make_images=$2
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"

refuses 2 "name a command"
refuses 2 "Did you mean 'train'?" trian --out run
refuses 2 "Did you mean 'eval'?" evaluate run
refuses 2 "--out is required" train
refuses 2 "--critic has no effect with --method erm" train --out run --method erm --critic 8
refuses 1 "nothing to resume" train --out run --resume
refuses 2 "--stpes" train --out run --stpes 5
refuses 2 "--batch must be a whole number from 1" train --out run --batch 0
refuses 2 "tf32 needs a GPU" train --out run --device cpu --precision tf32
refuses 2 "needs a bijective model" train --out run --method ice --model cnn4
refuses 1 "cannot use --device cuda:99" train --out run --device cuda:99
refuses 1 "no?where is not a folder" train --out run --mnist $'no\nwhere' --textures x
refuses 1 "cannot open absent.toml" train --out run --config absent.toml
refuses 1 "is not a run" eval run
[[ ! -e run ]] || fail "a refused run left a folder"
exits_with 0 "$ifm" info
contains out "cnn4"
exits_with 0 "$ifm" --version
grep -qxE 'ifm [0-9]+\.[0-9]+\.[0-9]+' out || fail "no version: $(cat out)"
exits_with 0 "$ifm" --help
contains out "Examples"
exits_with 0 "$ifm" train --help
contains out "Spectral decoupling (--method sd):"

# A whole run, with flags over a config file, and a name that must stay text in the report.
printf 'steps = 9\nseed = 3\n' >mine.toml
whole='<b>&"whole'
exits_with 0 "$ifm" train --out "$whole" --config mine.toml --steps 100 "${tiny[@]}"
for text in synthetic best-digit best-texture aligned; do contains out "$text"; done
for text in "100/100 loss" "images/s" "nats"; do contains err "$text"; done
if grep -q $'[\r\033]' err; then fail "a pipe got terminal codes"; fi
contains "$whole/config.toml" "seed = 3"
contains "$whole/report.html" '&#60;b&#62;&#38;&#34;whole'
cp out table
exits_with 0 "$ifm" eval "$whole" --device cpu
cmp out table
refuses 1 "already holds a run" train --out "$whole"
exits_with 0 "$ifm" eval "$whole" --device cpu --weights last best-digit
cp out table
exits_with 0 "$ifm" eval --weights last,best-digit "$whole" --device cpu
cmp out table
[[ $(grep -c % out) == 2 ]] || fail "other weights were tested: $(cat out)"

# Another method takes the run's choices, and not its defaults.
exits_with 0 "$ifm" train --out other --config "$whole/config.toml" --method erm --steps 3
for text in "seed = 3" "width = 8" "weight-decay = 0.0005"; do contains other/config.toml "$text"; done
exits_with 0 "$ifm" train --out longer --continue-from other --steps 6
contains err "Resuming at step 3 of 6"

# A report that fails leaves the run finished, and is written at the next call.
mkdir unreported
cp other/config.toml unreported
ln -s /dev/full unreported/report.html.partial
exits_with 1 "$ifm" train --out unreported --resume
contains err "finished and saved, but its report failed"
contains unreported/result.json '"steps":3'
exits_with 0 "$ifm" train --out unreported --resume
contains unreported/report.html "Learning rate"

exits_with 0 "$ifm" train --out pixel --shortcut pixel --correlation 0.9 --steps 3 "${tiny[@]}"
contains pixel/result.json '"texture":null'
exits_with 0 "$ifm" report "$whole" pixel
contains report.html "Digit accuracy in validation"
refuses 1 "is not a report" report pixel --out mine.toml

exits_with 0 "$ifm" train --out profiled --steps 3 --profile "${tiny[@]}"
contains out "backward/block1/conv_backward_weight"
exits_with 0 "$ifm" bench --device cpu --workload small --batch 4 --kernel F1/critic_forward --json
python3 -c 'import json; (kernel,) = json.load(open("out"))["workloads"][0]["kernels"]; assert kernel["flops_per_second"] > 0'

# The photographs' table arranges its sets, and names one that is missing.
photographs=("$ifm" reproduce --table photographs --data sets --out photographs --device cpu --cache cache)
refuses 1 "scripts/get-data sets bar" "${photographs[@]:1}" --recipes bar
"$make_images" shapes --images 30 --side 8
mkdir -p sets/cifar10/{train,test}
for class in cross ring; do
  mkdir "sets/cifar10/test/$class"
  mv "shapes/$class/0002"* "sets/cifar10/test/$class"
  mv "shapes/$class" sets/cifar10/train
done
exits_with 0 "${photographs[@]}" --recipes cifar25000 --steps 2 --format json
python3 - <<'PYTHON'
import json
(row,), result = json.load(open("out"))["rows"], json.load(open("photographs/cifar25000-default-seed0/result.json"))
assert row["mean-group"]["mean"] == result["test"]["last"]["mean-group"] and "6 test images" in result["data"]
PYTHON

# A table holds its runs' own figures, and a second call trains only what is missing.
reproduce=("$ifm" reproduce --out table-runs --device cpu --recipes "erm,sd" --texture-sets "0,1" --steps 3 --batch 8)
exits_with 0 "${reproduce[@]}" --job 1 --jobs 3
[[ $(ls table-runs) == erm-set1-seed0 ]] || fail "a job did not keep to its share: $(ls table-runs)"
exits_with 0 "${reproduce[@]}" --format json
python3 - <<'PYTHON'
import json, statistics
row = next(row for row in json.load(open("out"))["rows"] if row["label"] == "Baseline (digit)")
own = [json.load(open(f"table-runs/erm-set{index}-seed0/result.json"))["test"]["best-digit"]["texture"] for index in (0, 1)]
assert abs(row["texture"]["mean"] - statistics.mean(own)) + abs(row["texture"]["deviation"] - statistics.stdev(own)) < 1e-12
assert row["selected_with_shifted_labels"] and row["paper"]["digit"] == 0.1244
PYTHON
rm -r table-runs/sd-set1-seed0 table-runs/sd-set0-seed0/{result.json,state.safetensors}
exits_with 0 "${reproduce[@]}"
[[ $(grep -c "Training cnn4" err) == 1 ]] || fail "not just the missing run was trained: $(cat err)"
contains err "the weights are only tested"
contains out "synthetic"
contains out "with --steps 3"
contains out "Heads refitted on 100 shifted labels"
contains table-runs/paper-table.md "| Baseline (digit) | best-digit * | 2 |"
exits_with 2 "${reproduce[@]:0:12}"
contains err "--batch was '8' and is now '128'"

# The curve's marks lie where the table's figures put them, and --steps overrides a recipe's own.
exits_with 0 "$ifm" reproduce --out curve --device cpu --recipes weight-0,digit-alone --texture-sets 0 --steps 2 --batch 8 --format json
contains curve/digit-alone-set0-seed0/config.toml "steps = 2"
python3 - <<'PYTHON'
import json, xml.etree.ElementTree as tree
(row,) = (row for row in json.load(open("out"))["rows"] if "ifm_weight" in row)
picture = tree.parse("curve/paper-curve.svg")
(mark,) = picture.iterfind("{*}circle")
ticks = [text for text in picture.iterfind("{*}text") if text.text in ("0%", "100%") and text.get("text-anchor") == "middle"]
left, right = (float(tick.get("x")) for tick in ticks)
assert abs((float(mark.get("cx")) - left) / (right - left) - row["texture"]["mean"]) < 1e-3
assert sum(text.text.startswith("The paper's IFM") for text in picture.iterfind("{*}text")) == 2
PYTHON
