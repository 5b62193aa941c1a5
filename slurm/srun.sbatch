#!/bin/bash
# Runs a job with srun. Two minutes before the time limit it saves and exits with status 75; submit it again
# to continue. The executable is $HAARVEST, or haarvest on the PATH.
#
#     sbatch --ntasks=64 --time=4:00:00 srun.sbatch JOB.toml [key=value ...] [options of haarvest run]
#
#SBATCH --job-name=haarvest
#SBATCH --signal=USR1@120
#SBATCH --no-requeue
set -euo pipefail
: "${1:?give the job file as the first argument}"

# Use the cluster's MpiDefault. Request PMIx only if there is none.
if grep -Eq '^MpiDefault *= *(none|\(null\))' <(scontrol show config); then
  export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

# If an unresponsive rank must be killed, srun returns 137. Rank 0 writes the run's exit status to this file.
export HAARVEST_STATUS_FILE=$PWD/.haarvest-status-$SLURM_JOB_ID
status=0
# Without --kill-on-bad-exit, the other ranks would wait for one that has died.
srun --kill-on-bad-exit=1 "${HAARVEST:-haarvest}" run "$@" || status=$?
if [[ -s $HAARVEST_STATUS_FILE ]]; then status=$(<"$HAARVEST_STATUS_FILE"); fi
rm -f "$HAARVEST_STATUS_FILE"
exit "$status"
