#!/bin/bash
# Runs a job with mpirun. Two minutes before the time limit it saves and exits with status 75; submit it again
# to continue. The executable is $HAARVEST, or haarvest on the PATH.
#
#     sbatch --ntasks=64 --time=4:00:00 mpirun.sbatch JOB.toml [key=value ...] [options of haarvest run]
#
#SBATCH --job-name=haarvest
#SBATCH --signal=B:USR1@120
#SBATCH --no-requeue
set -euo pipefail
: "${1:?give the job file as the first argument}"

# B: signals only this script, which forwards the signal to the local ranks; they notify the other ranks. It
# must bypass mpirun: Intel's is a shell script, which the signal would kill. So each rank records its PID.
notes=$(mktemp -d)
trap 'rm -r "$notes"' EXIT
pass_on() { xargs -r kill "-$1" <"$notes/$HOSTNAME" || true; }
trap 'pass_on CONT; pass_on USR1' USR1
trap 'pass_on TERM' TERM
# shellcheck disable=SC2016
note_and_run='[[ ! -d $0 ]] || echo $$ >>"$0/$HOSTNAME"; exec "$@"'
mpirun bash -c "$note_and_run" "$notes" "${HAARVEST:-haarvest}" run "$@" &

# A signal interrupts `wait` while mpirun is still running.
while kill -0 $! 2>/dev/null; do wait $! || true; done
wait $!
