#!/usr/bin/env bash
# ranks_test.sh IFM RANKS_TESTS MPIEXEC: two real CPU ranks.
ifm=$1
# shellcheck source=tests/apps/local_mpi.sh
source "$(dirname "$0")/local_mpi.sh"
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
two=("$3" -n 2)
"${two[@]}" "$2" --gtest_brief=1

run=("${two[@]}" "$ifm" train --resume --steps 1500 "${tiny[@]}")
exits_with 0 "${run[@]}" --out whole
contains err "Ranks: 2"
[[ $(grep -c "Test accuracy" out) == 1 && $(grep -c Training err) == 1 ]] || fail "more than one rank spoke"
[[ $(echo whole/events.*) == whole/events.out.tfevents.000001 ]] || fail "more than one rank wrote events"
exits_with 2 "${two[@]}" "$ifm" train --out odd --device cpu --batch 7
contains err "2 ranks cannot share a --batch of 7"
exits_with 1 "$3" -n 1 "$ifm" train --out one "${tiny[@]}" : -n 1 "$ifm" train --out other "${tiny[@]}"
contains err "the ranks differ"

# A rank that dies ends the job, and one that is asked to stop has it saved. Both resume to the same bits.
for signal in KILL TERM; do
  : >log
  "${run[@]}" --out run --checkpoint-seconds 0 >/dev/null 2>log &
  wait_for grep -q Ranks log
  wait_for test -e run/state.safetensors
  kill "-$signal" "$(pgrep --newest --parent "$!,$(pgrep -d , --parent $!)" --exact ifm)"
  wait $! && fail "the job went on without a rank"
done
contains log "stopped and saved"
exits_with 0 "${run[@]}" --out run --checkpoint-seconds 30
for file in last.safetensors metrics.jsonl; do cmp "whole/$file" "run/$file"; done
