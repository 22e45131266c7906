#!/bin/bash
# Four hosts on two rails, and hosts and coordinators that die.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
all='n[1-4]'
# Slow enough to be caught in the middle.
long=(--rsh on --hosts "$all" --devices '*_0' --probes 'reach,write-bw' --duration 500ms)

matrix two-rails "$all"
fault swap n3
matrix swap "$all" --probes reach,rping
fault heal
for host in n1 n2 n3; do fault down "${host}_1"; done
matrix most-down "$all" --probes reach
fault heal

# The policy forbids what a lossy port's peers count. The resumed run is on a mended fabric.
echo 'counters.must_not_rise = ["out_of_seq_request"]' >steady.toml
fault loss n2 out 2
matrix counted 'n[1-2]' --devices '*_0' --probes write-bw --depth 2 --duration 1s --policy steady.toml -v
fault heal
try counted-again rdmatrix run --resume counted -v

matrix absent 'n1,n2,ghost' --devices '*_0'

# begin NAME: starts a run, and waits until it has measured some of its bandwidth.
begin() {
  rdmatrix run --out "$1" "${long[@]}" >"$1.out" 2>&1 &
  coordinator=$!
  await 60 in_phase "$1" write-bw
  sleep 1.5
}

set -m # without job control, bash starts background commands with SIGINT ignored
begin interrupted
kill -INT $coordinator
try interrupted-end wait $coordinator
agents >interrupted.agents

begin agent-killed
kill -KILL "$(agent_of n2)"
try agent-killed-end wait $coordinator

begin agent-stopped
kill -STOP "$(agent_of n2)"
try agent-stopped-end wait $coordinator
agents >agent-stopped.agents

begin resumed
try second-writer rdmatrix run --resume resumed
kill -KILL $coordinator
try orphans await 10 no_agents
try resumed rdmatrix run --resume resumed

if [[ $LAB_FULL == 1 ]]; then
  for n in $(seq 20); do matrix "again$n" "$all" --duration 10ms; done
fi
try resources rdma -b - < <(printf 'resource show %s\n' qp cq mr pd cm_id ctx)
