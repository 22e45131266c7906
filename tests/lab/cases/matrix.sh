#!/bin/bash
# Nine hosts on one rail: healthy runs, rates, the stock rping, and the nine servers.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
eight='C[1-3],MA,W[1-4]'

for n in $(repeats); do matrix "healthy$n" "$eight"; done

for size in 64 65535; do
  on W1 "rdmatrix rping -s -a $(address W1) -p 7174" &
  await 20 listens_by_cm 7174
  try "stock-client-$size" on W2 "timeout 30 rping -c -a $(address W1) -I $(address W2) -p 7174 -C 3 -S $size -V -v 2>stock.errors"
  try "our-server-$size" wait $!
  on W1 "timeout 30 rping -s -a $(address W1) -p 7175 -S $size -v" >"stock-server-$size.out" 2>stock.errors &
  await 20 listens_by_cm 7175
  try "our-client-$size" on W2 "rdmatrix rping -c -a $(address W1) -I $(address W2) -p 7175 -C 3 -S $size -V -v"
  wait $!
done

fault rate W1 out 20
matrix shaped 'W1,W2' --probes write-bw,read-bw,send-bw --duration 1s
try perftest-write perftest ib_write_bw W1 W2 -n 60 -t 16 -u 18
try perftest-read perftest ib_read_bw W2 W1 -n 60 -t 16 -u 18
try perftest-send perftest ib_send_bw W1 W2 -n 60 -t 16 -u 18
fault heal

fault rate C2 in 5
matrix rate-in 'C[1-3],W[1-2]'
try retest-before rdmatrix run --retest rate-in --out retest-before
fault heal
try retest-after rdmatrix run --retest rate-in --out retest-after
try merged rdmatrix merge rate-in retest-before retest-after --out merged
try diff rdmatrix diff rate-in retest-after --json

fault rate C2 out 5
matrix rate-out 'C[1-3],W[1-2]'
fault heal

fault loss C2 out 5
matrix loss 'C[1-3],W[1-2]' --depth 2
fault heal

for host in C1 C2 C3; do fault drop $host W2; done
fault drop-cm C3 C1
matrix nine "$eight,W5"
fault heal

if [[ $LAB_FULL == 1 ]]; then
  fault drop C1 C2
  fault switch-mtu W1 1500
  fault rate W3 out 5
  matrix three "$eight"
fi
