"""Runs an array, a job of two tasks and a job that is interrupted through submitit.

Slurm's commands must be on the PATH. The logs go to ./submitit-logs.
"""

import os
import socket
import time
from pathlib import Path

import submitit


def rank_and_host() -> tuple[int, str]:
    return submitit.JobEnvironment().global_rank, socket.gethostname()


class Resumable(submitit.helpers.Checkpointable):
    """Waits to be interrupted. submitit then calls `scontrol requeue` from inside the job."""

    def __call__(self) -> int:
        restarts = int(os.environ.get("SLURM_RESTART_COUNT", "0"))
        if restarts == 0:
            Path("started").touch()
            time.sleep(600)
        return restarts


def executor(**parameters: int) -> submitit.AutoExecutor:
    found = submitit.AutoExecutor(folder="submitit-logs")
    assert found.cluster == "slurm"
    found.update_parameters(timeout_min=10, slurm_partition="rapide", mem_gb=1, **parameters)
    return found


def main() -> None:
    pair = executor(nodes=2, tasks_per_node=1).submit(rank_and_host)
    ranks = pair.results()
    array = executor(slurm_array_parallelism=2).map_array(pow, range(4), [2] * 4)
    print("squares", [job.result() for job in array])
    print("ranks", ranks)

    resumable = executor().submit(Resumable())
    while not Path("started").exists():
        assert not resumable.done(force_check=True), resumable.stderr()
        time.sleep(0.2)
    resumable._interrupt()
    print("resumed", resumable.result())

    unwanted = executor().submit(time.sleep, 600)
    unwanted.cancel()
    while unwanted.get_info("force").get("State") in ("PENDING", "RUNNING"):
        time.sleep(0.2)
    print("states", array[0].state, unwanted.state.split()[0])


if __name__ == "__main__":
    main()
