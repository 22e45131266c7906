#!/bin/bash
# Faults that one flow never meets: paths, delay, load and time.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

fault drop-flows n1 n2
for n in $(repeats); do matrix "flows$n" 'n[1-3]' --probes reach --flows 16; done
label=$(grep -o 'with --flow-label [0-9]*' flows1/summary.json | grep -o '[0-9]*$')
matrix label 'n[1-2]' --probes reach --flow-label "$label"
fault heal

fault loss n1 out 5
matrix flows-loss 'n[1-3]' --probes reach --flows 16
fault heal

fault delay n1 out 20
matrix latency 'n[1-2]' --probes latency
try perftest-latency perftest ib_write_lat n1 n2 -n 20 -s 64
try pair rdmatrix pair n1 n2 --rsh on --out pair --probes write-bw
fault heal
printed=0
# Each pair of lines is a server and its client.
while read -r server && read -r client; do
  bash -c "$server" >/dev/null 2>&1 </dev/null &
  sleep 2
  try "printed-$((++printed))" bash -c "$client" </dev/null
  wait $!
done < <(grep -E '^ *on n[12] ' pair.out)

fault rate n1 in 40
matrix incast 'n[1-5]' --probes reach --incast 4
fault heal

matrix soak 'n[1-3]' --probes reach --soak 12s &
await 60 in_phase soak soak
sleep 2
date +%s >soak.down
fault down n2
sleep 4
fault up n2
wait
