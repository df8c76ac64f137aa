#!/bin/bash
# Runs an MPI program, wasm or native, with two ranks on each of two nodes:
#
#     mpicc -o hello ../mpi/hello.c
#     sbatch mpi.sh ./hello

#SBATCH --job-name=mpi
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --mem-per-cpu=200
#SBATCH --time=5:00

echo "job $SLURM_JOB_ID has $SLURM_JOB_NODELIST"
srun "$@"
