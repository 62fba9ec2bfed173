# shellcheck shell=bash
# Sourced by the command-line tests. Moves to a scratch folder.
set -euo pipefail
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]}: $1" >&2
  exit 1
}

contains() { grep -qF -- "$2" "$1" || fail "$1 lacks '$2': $(head -c 2000 "$1")"; }

# exits_with STATUS COMMAND...: leaves the output in the files out and err.
exits_with() {
  local status=0
  "${@:2}" >out 2>err || status=$?
  ((status == $1)) || fail "status $status, not $1: $(cat err)"
}

# wait_for COMMAND...
wait_for() {
  for _ in $(seq 3000); do
    "$@" && return
    sleep 0.02
  done
  fail "never true: $*"
}

# shellcheck disable=SC2034
tiny=(--device cpu --batch 16 --width 8 --critic 16 --samples 4 --validations 2)

# refuses STATUS TEXT ARGUMENT...: one line on stderr, and nothing on stdout.
refuses() {
  exits_with "$1" "${ifm:?}" "${@:3}"
  contains err "$2"
  [[ $(wc -l <err) == 1 && ! -s out ]] || fail "more than one line: $(cat err out)"
}
