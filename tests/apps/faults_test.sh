#!/usr/bin/env bash
# faults_test.sh IFM: whatever goes wrong, a run continues to the bits of one that was left alone.
ifm=$1
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
run=("$ifm" train --resume --steps 3000 "${tiny[@]}")
exits_with 0 "${run[@]}" --out whole
resume=("${run[@]}" --out run --checkpoint-seconds 0)

# A background job of a script starts with Ctrl-C ignored, unless job control is on.
set -m
start() {
  : >log
  "${resume[@]}" >/dev/null 2>log &
  wait_for grep -q Device log
}

# Every step saves, so most of these kills land in a save.
timeout -s KILL 0.05 "${resume[@]}" >/dev/null 2>&1 || true
RANDOM=1
for _ in 1 2 3 4 5 6; do
  start
  sleep "0.0$((RANDOM % 6))$((RANDOM % 10))"
  kill -KILL $!
  wait $! 2>/dev/null || true
done

for signal in TERM INT HUP; do
  start
  kill -STOP $!
  refuses 1 "another process is training" "${resume[@]:1}"
  kill "-$signal" $!
  kill -CONT $!
  wait -f $! && fail "a stopped run exited with 0"
  contains log "stopped and saved"
done
cp -r run saved
exits_with 0 "$ifm" report saved
contains saved/report.html "This run is not finished"
unchanged() { cmp saved/state.safetensors run/state.safetensors; }

for file in config.toml last.safetensors state.safetensors; do
  ln -sf /dev/full "run/$file.partial"
  exits_with 1 "${resume[@]}"
  contains err "$file.partial: No space left on device"
  unchanged
done
events=(run/events.out.tfevents.??????)
next=$(printf 'events.out.tfevents.%06d.partial' $((10#${events[-1]##*.} + 1)))
ln -sf /dev/full "run/$next"
exits_with 1 "${resume[@]}"
contains err "$next: No space left on device"
unchanged
(ulimit -f 20 && exits_with 1 "${resume[@]}")
contains err "File too large"
unchanged

# Root writes anywhere, unless it gives that right up.
without_rights=()
((EUID != 0)) || without_rights=(setpriv --bounding-set=-dac_override --inh-caps=-dac_override)
chmod -R a-w run
exits_with 1 "${without_rights[@]}" "${resume[@]}"
contains err "Permission denied"
exits_with 1 "${without_rights[@]}" "${run[@]}" --out run/inner
contains err "cannot create run/inner"
exits_with 0 "${without_rights[@]}" "$ifm" eval run --device cpu
chmod -R u+w run

refuses 2 "--learning-rate was '0.01' and is now '0.02'" train --out run --resume --learning-rate 0.02
refuses 2 "--shortcut was 'texture' and is now 'colour'" train --out run --resume --shortcut colour --select digit,texture
unchanged

# Nobody reads its progress, and it still trains to the end.
mkfifo closed
: <closed &
exec {pipe}>closed
wait $!
"$ifm" train --out run --resume --checkpoint-seconds 30 >/dev/null 2>&"$pipe" || fail "a closed pipe ended the run"
for file in last.safetensors best-digit.safetensors metrics.jsonl; do cmp "whole/$file" "run/$file"; done
truncate -s -5 run/state.safetensors
refuses 1 "state.safetensors is not a sound safetensors file" train --out run --resume

refuses 1 "has more than 2000000000 elements" train --out huge --device cpu --batch 32768 --width 128
# AddressSanitizer cannot start in so little address space.
if (ulimit -v 8000000 && "$ifm" --version) >/dev/null 2>&1; then
  (ulimit -v 8000000 && refuses 1 "MB more memory and has" train --out huge --device cpu --precision fp32 --batch 32768 --width 48)
fi
[[ ! -e huge ]] || fail "a refused run left a folder"
