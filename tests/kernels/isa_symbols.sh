#!/usr/bin/env bash
# isa_symbols.sh ISA OBJECT...
# Fails if code compiled for a newer instruction set has a name that other files may share: the linker could pick that
# copy for everyone, and older CPUs would crash.
set -euo pipefail
isa=$1
shift
symbols=$(nm --demangle --defined-only --extern-only "$@" | grep -E ' [TW] ')
if grep -v "::$isa::" <<<"$symbols"; then
  echo "The functions above were compiled for $isa outside its namespace." >&2
  exit 1
fi
