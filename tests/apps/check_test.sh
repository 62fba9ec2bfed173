#!/usr/bin/env bash
# check_test.sh IFM MAKE_IMAGES
ifm=$1
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
small=(--device cpu --batch 4 --width 8 --critic 16 --samples 4)

exits_with 0 "$ifm" check "${small[@]}" --precision bf16 --out run
for text in "in bf16" "portable) in fp32" "3 steps" "worst op" "method's gradients" "predicted logits" "passed"; do
  contains out "$text"
done
[[ ! -e run ]] || fail "the check wrote a run"

"$2" private --images 54 --side 16
exits_with 0 "$ifm" check "${small[@]}" --precision bf16 --steps 1 --data "$scratch/private" --cache private-cache
contains out "--data PATH"
contains out "1 step and"
if grep -qF private out; then fail "the block names a path"; fi

INFOFLOW_ISA=portable refuses 1 "nothing to compare" check "${small[@]}" --precision fp32
refuses 2 "--critic" check --method erm --critic 16
exits_with 1 "$ifm" check "${small[@]}" --precision bf16 --optimizer sgd --learning-rate 1000000 --ifm-weight 1000000
contains out "WRONG"
