#!/bin/bash
# Three hosts on one machine: network namespaces on a private bridge. Nothing touches the real network.
# Needs root. The second and third host see the directory $HIDDEN as empty.
#
#     TESTBED=directory NAME=prefix hosts.sh up | mpirun ARGUMENTS... | down
set -euo pipefail
: "${TESTBED:?}" "${NAME:?}"
self=$(readlink -f "$0")
hosts=("$NAME-1" "$NAME-2" "$NAME-3")
switch=$NAME-switch

start_testbed() {
  echo "127.0.0.1 localhost" >"$TESTBED/hosts"
  ip netns add "$switch"
  ip -n "$switch" link add bridge0 type bridge
  ip -n "$switch" link set bridge0 up
  for i in 1 2 3; do
    local host=$NAME-$i
    mkdir -p "$TESTBED/tmp-$host"
    echo "10.77.0.$i $host" >>"$TESTBED/hosts"
    ip netns add "$host"
    ip -n "$switch" link add "port$i" type veth peer name eth0 netns "$host"
    ip -n "$switch" link set "port$i" master bridge0 up
    ip -n "$host" address add "10.77.0.$i/24" dev eth0
    ip -n "$host" link set eth0 up
    ip -n "$host" link set lo up
  done
}

# Replaces ssh. `ip netns exec` gives a private mount namespace, so the mounts stay on that host.
run_on_host() {
  local host=$1 hide=""
  shift
  if [[ $host != "${hosts[0]}" && -n ${HIDDEN:-} ]]; then hide="mount -t tmpfs empty ${HIDDEN@Q}; cd /;"; fi
  TMPDIR=$TESTBED/tmp-$host exec ip netns exec "$host" unshare --uts \
    bash -c "hostname $host; mount --bind ${TESTBED@Q}/hosts /etc/hosts; $hide $*"
}

stop_testbed() {
  for namespace in "${hosts[@]}" "$switch"; do
    ip netns pids "$namespace" | xargs -r kill -9 || true
    ip netns delete "$namespace" || true
  done
}

case $1 in
up) start_testbed ;;
down) stop_testbed ;;
on) run_on_host "${@:2}" ;;
mpirun)
  command=(mpirun --mca plm_rsh_agent "$self on" --mca plm_rsh_no_tree_spawn 1 --mca btl "self,tcp"
    --bind-to none --host "${hosts[0]},${hosts[1]},${hosts[2]}" "${@:2}")
  run_on_host "${hosts[0]}" exec "${command[@]@Q}"
  ;;
esac
