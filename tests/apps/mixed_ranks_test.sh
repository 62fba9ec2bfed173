#!/usr/bin/env bash
# mixed_ranks_test.sh DEVICE_TESTS MPIEXEC: two ranks with unlike hardware agree on a device and a precision.
rank=("$1" --join)
# shellcheck source=tests/apps/local_mpi.sh
source "$(dirname "$0")/local_mpi.sh"
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
with_gpus=(-n 1 env PRETEND_GPUS=2 "${rank[@]}")

exits_with 0 "$2" "${with_gpus[@]}" auto : "${with_gpus[@]}" auto
contains out "rank 0: cuda:0"
contains out "rank 1: cuda:1"

exits_with 0 "$2" "${with_gpus[@]}" auto : -n 1 env INFOFLOW_ISA=portable "${rank[@]}" auto
contains out "in fp32; not a GPU because rank 1 has none"
contains out "rank 1: cpu"
contains out "again: cpu"

exits_with 0 "$2" "${with_gpus[@]}" auto : -n 1 env PRETEND_GPUS=2 PRETEND_CAPABILITY=75 "${rank[@]}" auto
contains out "sm_90) in fp32"

exits_with 1 "$2" "${with_gpus[@]}" cuda : "${with_gpus[@]}" cpu
contains err "rank 1 has none. Give all ranks the same --device"
