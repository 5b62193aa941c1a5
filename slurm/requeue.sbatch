#!/bin/bash
# Runs a job with srun, and requeues itself at each time limit until the job is complete.
# In a job array, task N writes JOB.seed-N.h5 with the seed N. After --seeds=A,B,C, tasks 0, 1 and 2 take
# those seeds instead. The executable is $HAARVEST, or haarvest on the PATH.
#
#     sbatch --ntasks=64 --time=4:00:00 requeue.sbatch JOB.toml [key=value ...] [options of haarvest run]
#
#SBATCH --job-name=haarvest
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
job=${1:?give the job file as the first argument}
restarts=${SLURM_RESTART_COUNT:-0}
id=$SLURM_JOB_ID

arguments=()
seeds=()
for argument in "$@"; do
  case $argument in
    --seeds=*) IFS=, read -ra seeds <<<"${argument#*=}" ;;
    # After a restart, --overwrite would discard the saved trials.
    --overwrite) ((restarts > 0)) || arguments+=("$argument") ;;
    *) arguments+=("$argument") ;;
  esac
done

if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
  name=${job##*/}
  seed=${seeds[SLURM_ARRAY_TASK_ID]:-$SLURM_ARRAY_TASK_ID}
  arguments+=("seed=[$seed]" -o "./${name%.*}.seed-$seed.h5")
  # The seed list that seeds.sh wrote for merge.sbatch does not apply to a manually submitted array.
  ((${#seeds[@]})) || rm -f "./${name%.*}.seeds.txt"
  # The SLURM_JOB_ID of one task equals that of the whole array, so address the task explicitly.
  id=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
fi

# Use the cluster's MpiDefault. Request PMIx only if there is none.
if grep -Eq '^MpiDefault *= *(none|\(null\))' <(scontrol show config); then
  export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

# If an unresponsive rank must be killed, srun returns 137. Rank 0 writes the run's exit status to this file.
export HAARVEST_STATUS_FILE=$PWD/.haarvest-status-$id-$restarts
status=0
srun --kill-on-bad-exit=1 "${HAARVEST:-haarvest}" run "${arguments[@]}" || status=$?
if [[ -s $HAARVEST_STATUS_FILE ]]; then status=$(<"$HAARVEST_STATUS_FILE"); fi
rm -f "$HAARVEST_STATUS_FILE"

# The restart limit stops a job whose individual trials exceed the time limit.
if ((status == 75 && restarts < ${HAARVEST_MOST_RESTARTS:-200})); then scontrol requeue "$id"; fi
exit "$status"
