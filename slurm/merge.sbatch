#!/bin/bash
# Merges the files JOB.seed-N.h5 of the current directory into JOB.seeds.h5. The seeds are those of --seeds,
# or else of the latest seeds.sh, or else all that have a file. The executable is $HAARVEST, or haarvest on
# the PATH.
#
#     sbatch merge.sbatch JOB.toml [--seeds=1,2,3] [--pool]
#
#SBATCH --job-name=haarvest-merge
set -euo pipefail
job=${1:?give the job file as the first argument}
name=${job##*/}
stem=./${name%.*}

options=()
seeds=
if [[ -f $stem.seeds.txt ]]; then seeds=$(<"$stem.seeds.txt"); fi
for argument in "${@:2}"; do
  if [[ $argument == --seeds=* ]]; then seeds=${argument#*=}; else options+=("$argument"); fi
done

files=()
for seed in ${seeds//,/ }; do files+=("$stem.seed-$seed.h5"); done
((${#files[@]})) || files=("$stem".seed-*.h5)
exec "${HAARVEST:-haarvest}" merge "${files[@]}" -o "$stem.seeds.h5" --overwrite "${options[@]}"
