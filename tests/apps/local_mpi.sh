# shellcheck shell=bash
# Sourced by the tests that start ranks.
# For Open MPI. The ranks talk through shared memory alone.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl=^tcp,openib,ofi,uct OMPI_MCA_pml=ob1
export OMP_NUM_THREADS=1
