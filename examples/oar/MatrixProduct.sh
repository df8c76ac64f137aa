# shellcheck shell=bash
# An MPI program with one rank on each socket, for the practice site oar-course:
#
#     mpicc -O2 ../mpi/matrix.c -o MatrixProduct
#     oarsub -l nodes=8,walltime=5:00:00 './MatrixProduct.sh 4'

sort -u "$OAR_FILE_NODES" >machinefile.txt
mpirun -np "$1" -map-by ppr:1:socket -rank-by socket -bind-to socket -machinefile machinefile.txt \
    ./MatrixProduct
rm machinefile.txt
