#!/bin/bash
# The code for cards on Soft-RoCE, then a routed leaf and spine fabric, and last a race of the stock rping.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

rewire card c1 c2
fault rate c1 out 20
fault rate c2 out 20
try card-facts on c1 rdmatrix inventory --json
matrix card 'c[1-2]' --duration 3s &
await 60 in_phase card write-bw
await 20 sh -c 'rdma resource show qp link c1_0/1 | grep -c "type RC state RTS" | grep -qx 4'
try card-pairs rdma resource show qp link c1_0/1
cat "/proc/$(agent_of c1)"/task/*/status | awk '/^Cpus_allowed_list/ {print $2}' | sort -u >card.processors
wait
try perftest-card perftest ib_write_bw c1 c2 -q 4 -n 30 -t 8 -u 18
fault heal

clos 3 4
matrix clos 'n[1-4]'

busy=()
for _ in $(seq "$(nproc)"); do
  while :; do :; done &
  busy+=($!)
done
for _ in $(seq "${RPINGS:-$((LAB_FULL ? 200 : 10))}"); do
  on n1 "rdmatrix rping -s -a $(address n1) -p 7174" &
  server=$!
  await 20 listens_by_cm 7174
  on n2 "timeout 30 rping -c -a $(address n1) -I $(address n2) -p 7174 -C 3 -V" 2>/dev/null
  wait $server
  echo $?
done >rpings.out 2>&1
kill "${busy[@]}"
