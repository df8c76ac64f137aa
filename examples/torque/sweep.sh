#!/bin/sh
# An array with one member for each number from 1 to 4, of which two run at once. A second job
# gathers their results once all have succeeded:
#
#     array=$(qsub sweep.sh)
#     echo 'cat square-*' | qsub -W "depend=afterokarray:$array" -N all -d .
#
#PBS -N sweep
#PBS -t 1-4%2
#PBS -l walltime=5:00,mem=100mb
#PBS -o logs/
#PBS -j oe

cd "$PBS_O_WORKDIR" || exit
echo "$PBS_JOBNAME squares $PBS_ARRAYID"
echo $((PBS_ARRAYID * PBS_ARRAYID)) >"square-$PBS_ARRAYID"
