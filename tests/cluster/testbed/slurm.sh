#!/bin/bash
# A two-node Slurm on one machine, without systemd or cgroups, in a network namespace that has only loopback.
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and libpmix-dev.
#
#     TESTBED=directory NAME=namespace slurm.sh up | run COMMAND... | down
set -euo pipefail
: "${TESTBED:?}" "${NAME:?}"
export SLURM_CONF=$TESTBED/slurm.conf
# Both nodes are one host, and must not mistake each other's shared memory for their own.
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo

run_in_namespace() { nsenter --net="/run/netns/$NAME" "$@"; }

wait_until() {
  for _ in $(seq 100); do
    if "$@"; then return; fi
    sleep 0.2
  done
  return 1
}

are_nodes_idle() { [[ $(run_in_namespace timeout 3 sinfo --noheader --states=idle --format=%D) == 2 ]]; }
is_queue_empty() { [[ -z $(run_in_namespace timeout 3 squeue --noheader) ]]; }
have_processes_exited() { [[ -z $(ip netns pids "$NAME") ]]; }

start_testbed() {
  mkdir -p "$TESTBED"/{state,n1,n2,tmp-n1,tmp-n2}
  ip netns add "$NAME"
  ip -n "$NAME" link set lo up
  # With only 127.0.0.1, Slurm's getaddrinfo() fails.
  ip -n "$NAME" address add 127.0.0.2/8 dev lo
  # cred_expire is also the wait of a requeued job, two minutes by default.
  cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$TESTBED/munge.sock,cred_expire=5
StateSaveLocation=$TESTBED/state
SlurmdSpoolDir=$TESTBED/%n
SlurmctldPidFile=$TESTBED/controller.pid
SlurmdPidFile=$TESTBED/%n.pid
SlurmctldLogFile=$TESTBED/controller.log
SlurmdLogFile=$TESTBED/%n.log
TmpFS=$TESTBED/tmp-%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=5
NodeName=n1 NodeAddr=127.0.0.1 Port=16821 CPUs=4
NodeName=n2 NodeAddr=127.0.0.1 Port=16822 CPUs=4
PartitionName=all Nodes=n1,n2 Default=YES State=UP
EOF
  mungekey --create --keyfile="$TESTBED/munge.key"
  run_in_namespace munged --key-file="$TESTBED/munge.key" --socket="$TESTBED/munge.sock" \
    --pid-file="$TESTBED/munge.pid" --log-file="$TESTBED/munge.log" --seed-file="$TESTBED/munge.seed"
  printf '127.0.0.1 %s\n' localhost "$(hostname -s)" n1 n2 >"$TESTBED/hosts"
  run_in_namespace slurmctld -c
  for node in n1 n2; do
    # Unless the host name is the node's, mpirun takes its own node for a remote one.
    run_in_namespace unshare --uts --mount \
      bash -c "hostname $node; mount --bind ${TESTBED@Q}/hosts /etc/hosts; slurmd -N $node"
  done
  wait_until are_nodes_idle
}

stop_testbed() {
  run_in_namespace timeout 5 scancel --user=root || true
  wait_until is_queue_empty || true
  ip netns pids "$NAME" | xargs -r kill || true
  wait_until have_processes_exited || true
  ip netns delete "$NAME"
}

case $1 in
up) start_testbed ;;
down) stop_testbed ;;
run) run_in_namespace "${@:2}" ;;
esac
