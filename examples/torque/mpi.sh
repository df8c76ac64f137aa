#!/bin/sh
# Runs an MPI program on two cores of each of three nodes.
#
#     mpicc -o hello ../mpi/hello.c
#     qsub -F ./hello mpi.sh
#
#PBS -N mpi
#PBS -q local
#PBS -l nodes=3:ppn=2,walltime=00:10:00
#PBS -j oe

# A job starts in the home folder.
cd "$PBS_O_WORKDIR" || exit
echo "Job $PBS_JOBID has $PBS_NP cores on $PBS_NUM_NODES nodes, in queue $PBS_QUEUE"

# mpirun takes its ranks and their hosts from the job.
mpirun "$@"
