"""A HyperQueue server and a worker of two cores. It speaks as ../src/peers.rs describes."""

import sys
import time
from pathlib import Path

from hyperqueue import Client, Job, LocalCluster
from hyperqueue.cluster import WorkerConfig


def run(client: Client, count: int) -> None:
    """Its own wait looks once a second, so the last task leaves a file to watch for."""
    last = Path("last")
    job = Job()
    for _ in range(count - 1):
        job.program(["/bin/true"], stdout=None, stderr=None)
    job.program(["/bin/touch", str(last)], stdout=None, stderr=None, priority=-1)
    submitted = client.submit(job)
    while not last.exists():
        time.sleep(0.0005 if count == 1 else 0.01)
    last.unlink()
    if client.get_failed_tasks(submitted):
        sys.exit("tasks have failed")


with LocalCluster(str(Path.cwd()), WorkerConfig(cores=2)) as cluster:
    connected = cluster.client()
    print("ready", flush=True)
    for line in sys.stdin:
        run(connected, int(line))
        print("done", flush=True)
