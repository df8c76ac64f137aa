"""Sums squares on two workers that dask-jobqueue submits, and prints the result.

Usage: dask_sum.py SLURMCluster|OARCluster|PBSCluster QUEUE

The submit commands must be on the PATH. The workers' logs go to ./dask-logs.
"""

import os
import sys

import dask_jobqueue
from distributed import Client

LOOPBACK = "127.0.0.1"
ANY_PORT = f"{LOOPBACK}:0"
PATIENCE_SECONDS = 240
WORKERS = 2
JOB_ID_VARIABLES = {
    "SLURMCluster": "SLURM_JOB_ID",
    "OARCluster": "OAR_JOB_ID",
    "PBSCluster": "PBS_JOBID",
}


def main(class_name: str, queue: str) -> None:
    variable = JOB_ID_VARIABLES[class_name]
    # Without the name of this property, OARCluster leaves the memory out of its request.
    extra = {"memory_per_core_property_name": "memcore"} if class_name == "OARCluster" else {}
    cluster = getattr(dask_jobqueue, class_name)(
        queue=queue,
        cores=1,
        memory="512MiB",
        walltime="00:10:00",
        log_directory=os.path.abspath("dask-logs"),
        local_directory=os.path.abspath("dask-scratch"),
        scheduler_options={"host": LOOPBACK, "dashboard": False, "dashboard_address": ANY_PORT},
        worker_extra_args=["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", ANY_PORT],
        death_timeout=PATIENCE_SECONDS,
        **extra,
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=WORKERS)
        client.wait_for_workers(WORKERS, timeout=PATIENCE_SECONDS)
        squares = client.map(lambda number: number * number, range(100))
        print("sum", client.submit(sum, squares).result(timeout=PATIENCE_SECONDS))
        print("jobs", *sorted(client.run(os.getenv, variable).values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
