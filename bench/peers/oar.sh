#!/bin/sh
# A one-node OAR with its PostgreSQL, as root. Usage: oar.sh EMPTY_FOLDER
# It speaks as ../src/peers.rs describes. The daemons live in namespaces of their own, with
# loopback only, and end with this script.
set -eu
if [ $$ != 1 ]; then
  exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc sh "$0" "$@"
fi
cd "$1"
postgres=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n 1)
export PATH="/usr/sbin:/usr/bin:/sbin:/bin:$postgres" LANG=C.UTF-8 PGHOST=127.0.0.1
as() {
  account=$1 && shift
  setpriv --reuid "$account" --regid "$account" --clear-groups env USER="$account" "$@" </dev/null
}
await() { timeout 60 sh -c "until $1; do sleep 0.1; done"; }

hostname node1
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mkdir database home log
echo '127.0.0.1 localhost node1' >hosts
{ cat /etc/passwd && echo "peer:x:4242:4242::$PWD/home:/bin/bash"; } >passwd
{ cat /etc/group && echo peer:x:4242:; } >group
for file in hosts passwd group; do mount --bind $file /etc/$file; done
chown postgres database && chown peer home && chown oar log

# OAR's paths are compiled in, so copies are laid over them.
cp -a /etc/oar settings && mount --bind settings /etc/oar
cp -a ~oar keys && mount --bind keys ~oar
mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd
# Set for speed: it schedules at once, and makes no cpusets.
sed -i -e 's/^\(DB_BASE_PASSWD\(_RO\)\?\)=.*/\1="unused"/' -e "s|^LOG_FILE=.*|LOG_FILE=\"$PWD/log/oar.log\"|" \
  -e '/^JOB_RESOURCE_MANAGER_/d' -e '/^CPUSET_PATH/d' /etc/oar/oar.conf
echo SCHEDULER_MIN_TIME_BETWEEN_2_CALLS=0 >>/etc/oar/oar.conf

{
  as postgres initdb --auth trust database
  as postgres pg_ctl -D database -l database/log -o "-h 127.0.0.1 -k $PWD/database" --wait start
  psql -U postgres -c 'create user oar' -c 'create user oar_ro' -c 'create database oar owner oar'
  for part in pg_structure default_data pg_default_admission_rules; do
    psql -U oar -f /usr/lib/oar/database/$part.sql
  done
  psql -U oar -c 'grant select on all tables in schema public to oar_ro'
  /usr/sbin/sshd -f /etc/oar/sshd_config -o ListenAddress=127.0.0.1 -o PidFile=none
  Almighty </dev/null &
  await 'ss -ltn | grep -q :6666'
  oarproperty -a core
  for core in 1 2; do oarnodesetting -a -h node1 -p core=$core; done
  await 'oarnodes -s | grep -c Alive | grep -qx 2'
} >start.log 2>&1

# Far cheaper than oarstat.
jobs_where() { psql -U oar_ro -Atc "select count(*) from jobs where $1" oar; }
cd home
echo ready
while read -r count; do
  as peer oarsub --array "$count" -l core=1,walltime=0:05 -O /dev/null -E /dev/null /bin/true >/dev/null
  until [ "$(jobs_where "state not in ('Terminated', 'Error')")" = 0 ]; do sleep 0.1; done
  [ "$(jobs_where "state = 'Error' or exit_code != 0")" = 0 ]
  echo "done"
done
