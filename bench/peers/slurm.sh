#!/bin/sh
# A one-node Slurm to time against, as root. Usage: slurm.sh EMPTY_FOLDER
# It speaks as ../src/peers.rs describes. The daemons live in namespaces of their own, with
# loopback only, and end with this script.
set -eu
if [ $$ != 1 ]; then
  exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc sh "$0" "$@"
fi
cd "$1"
export PATH=/usr/sbin:/usr/bin:/sbin:/bin SLURM_CONF="$PWD/slurm.conf"

hostname node1
echo '127.0.0.1 localhost node1' >hosts
mount --bind hosts /etc/hosts
ip link set lo up
# Slurm's name lookups fail while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo

# Set for speed: it schedules at once, confines nothing and keeps no accounts.
mkdir state spool
cat >slurm.conf <<END
ClusterName=peer
SlurmctldHost=node1(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.sock
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node1 NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=node1 Default=YES State=UP
END
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" --pid-file="$PWD/munged.pid" \
  --log-file="$PWD/munged.log" --seed-file="$PWD/munged.seed" 2>/dev/null
slurmctld
slurmd
timeout 60 sh -c 'until sinfo --noheader 2>/dev/null | grep -q idle; do sleep 0.1; done'

echo ready
while read -r count; do
  if [ "$count" = 1 ]; then
    srun /bin/true </dev/null >&2
  else
    # `sbatch --wait` looks too seldom.
    job=$(sbatch --parsable --array "1-$count" --output /dev/null --wrap /bin/true)
    while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done
    [ "$(squeue --noheader --array --states CD --jobs "$job" | wc -l)" = "$count" ]
  fi
  echo "done"
done
