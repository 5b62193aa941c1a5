#!/bin/bash
# Submits a job array with one task for each seed, and a merge that starts when all of them are complete.
# Run it on the login node, not through sbatch. Options for sbatch come first, each as one argument. Seeds are
# written as for sbatch --array, such as 1-8 or 3,5,2001-2099:2%10.
#
#     seeds.sh --ntasks=16 --time=4:00:00 JOB.toml 1-8 [key=value ...]
set -euo pipefail
scripts=$(dirname "$(readlink -f "$0")")

options=()
while [[ ${1:-} == -* ]]; do
  options+=("$1")
  shift
done
job=${1:?give the job file, then the seeds, such as 1-8}
ranges=${2:?give the seeds after the job file, such as 1-8}
name=${job##*/}

range='([0-9]+)(-([0-9]+)(:([1-9][0-9]*))?)?'
[[ $ranges =~ ^$range(,$range)*(%[0-9]+)?$ ]] || { echo "seeds.sh: $ranges are no seeds; write 1-8 or 3,5" >&2; exit 2; }
at_a_time=${ranges#"${ranges%\%*}"}
ranges=${ranges%\%*}
mapfile -t seeds < <(for part in ${ranges//,/ }; do
  [[ $part =~ ^$range$ ]]
  seq "${BASH_REMATCH[1]}" "${BASH_REMATCH[5]:-1}" "${BASH_REMATCH[3]:-${BASH_REMATCH[1]}}"
done | sort -nu)
((${#seeds[@]})) || { echo "seeds.sh: $ranges holds no seed" >&2; exit 2; }
with_commas() { local IFS=,; echo "$*"; }

# By default Slurm allows no index above 1000. So tasks are numbered from 0, and an array has 1000 at most.
arrays=
for ((first = 0; first < ${#seeds[@]}; first += 1000)); do
  some=("${seeds[@]:first:1000}")
  array=$(sbatch --parsable "${options[@]}" --array="0-$((${#some[@]} - 1))$at_a_time" \
    "$scripts/requeue.sbatch" "$job" --seeds="$(with_commas "${some[@]}")" "${@:3}")
  # --parsable prints the job ID, and in a federation ";cluster" after it.
  arrays+=:${array%;*}
done

with_commas "${seeds[@]}" >"./${name%.*}.seeds.txt"
merge=$(sbatch --parsable "${options[@]}" --nodes=1 --ntasks=1 --ntasks-per-node=1 --dependency="afterok$arrays" \
  --kill-on-invalid-dep=yes "$scripts/merge.sbatch" "$job" --seeds="$(with_commas "${seeds[@]}")")
echo "Submitted array ${arrays#:} and merge ${merge%;*}"
