#!/usr/bin/env bash
# command_line_test.sh IFM: the program as its users meet it.
ifm=$1
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
tiny=(--device cpu --batch 16 --width 8 --critic 16 --samples 4 --validations 2)

# refuses STATUS TEXT ARGUMENT...: one line on stderr, and nothing on stdout.
refuses() {
  exits_with "$1" "$ifm" "${@:3}"
  contains err "$2"
  [[ $(wc -l <err) == 1 && ! -s out ]] || fail "more than one line: $(cat err out)"
}

refuses 2 "name a command"
refuses 2 "--out is required" train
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

# A whole run, with flags over a config file, and a name that must stay text in the report.
printf 'steps = 9\nseed = 3\n' >mine.toml
whole='<b>&"whole'
exits_with 0 "$ifm" train --out "$whole" --config mine.toml --steps 2000 "${tiny[@]}"
for text in synthetic best-digit best-texture aligned; do contains out "$text"; done
for text in "2000/2000 loss" "images/s" "nats"; do contains err "$text"; done
if grep -q $'[\r\033]' err; then fail "a pipe got terminal codes"; fi
contains "$whole/config.toml" "seed = 3"
contains "$whole/report.html" '&#60;b&#62;&#38;&#34;whole'
cp out table
exits_with 0 "$ifm" eval "$whole" --device cpu
cmp out table
refuses 1 "already holds a run" train --out "$whole"

# Killed at any moment, often in a save, a run continues to the same bits. SIGTERM saves first.
resume=("$ifm" train --out killed --resume --seed 3 --steps 2000 --checkpoint-seconds 0 "${tiny[@]}")
timeout -s KILL 0.05 "${resume[@]}" >/dev/null 2>&1 || true
for delay in 0 0.013 0.029 0.047; do
  : >log
  "${resume[@]}" >/dev/null 2>log &
  wait_for grep -q Device log
  sleep "$delay"
  kill -KILL $!
  wait $! 2>/dev/null || true
done
: >log
"${resume[@]}" >/dev/null 2>log &
wait_for grep -q Device log
kill -TERM $!
wait $! && fail "a stopped run exited with 0"
contains log "stopped and saved"
exits_with 0 "$ifm" train --out killed --resume --checkpoint-seconds 30
for file in last.safetensors best-digit.safetensors metrics.jsonl; do cmp "$whole/$file" "killed/$file"; done

exits_with 0 "$ifm" report "$whole" killed
contains report.html "Digit accuracy in validation"
refuses 1 "is not a report" report killed --out mine.toml
truncate -s -5 killed/state.safetensors
refuses 1 "state.safetensors is not a sound safetensors file" train --out killed --resume

exits_with 0 "$ifm" train --out profiled --steps 3 --profile "${tiny[@]}"
contains out "backward/block1/conv_backward_weight"
exits_with 0 "$ifm" bench --device cpu --workload small --batch 4 --kernel F1/critic_forward --json
python3 -c 'import json; (kernel,) = json.load(open("out"))["workloads"][0]["kernels"]; assert kernel["flops_per_second"] > 0'

# A table holds its runs' own figures, and a second call trains only what is missing.
reproduce=("$ifm" reproduce --out table-runs --device cpu --recipes "erm,sd" --texture-sets "0,1" --steps 3 --batch 8)
exits_with 0 "${reproduce[@]}" --format json
python3 - <<'PYTHON'
import json, statistics
row = next(row for row in json.load(open("out"))["rows"] if row["label"] == "Baseline (digit)")
own = [json.load(open(f"table-runs/erm-set{index}-seed0/result.json"))["test"]["best-digit"]["texture"] for index in (0, 1)]
assert abs(row["texture"]["mean"] - statistics.mean(own)) + abs(row["texture"]["deviation"] - statistics.stdev(own)) < 1e-12
assert row["selected_with_shifted_labels"] and row["paper"]["digit"] == 0.1244
PYTHON
rm table-runs/sd-set1-seed0/{result.json,state.safetensors}
exits_with 0 "${reproduce[@]}"
[[ $(grep -c Training err) == 1 ]] || fail "finished runs were trained again"
contains out "synthetic"
contains out "with --steps 3"
contains table-runs/paper-table.md "| Baseline (digit) | best-digit * | 2 |"
exits_with 2 "${reproduce[@]:0:12}"
contains err "--batch was '8' and is now '128'"
