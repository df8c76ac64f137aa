#!/bin/sh
# An array with one task for each number from 1 to 4, of which two run at once. A second job gathers
# their results once all have succeeded:
#
#     array=$(sbatch --parsable sweep.sh)
#     sbatch --dependency=afterok:$array --output=all.out --wrap 'cat logs/sweep-*'

#SBATCH --job-name=sweep
#SBATCH --array=1-4%2
#SBATCH --time=1
#SBATCH --mem=100M
#SBATCH --output=logs/%x-%a.out

echo $((SLURM_ARRAY_TASK_ID * SLURM_ARRAY_TASK_ID))
