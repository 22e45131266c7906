#!/bin/bash
# Lost datagrams, with default options: on one switch, and then on a routed fabric.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

beside_spinners() {
  local busy=()
  for _ in $(seq "$(nproc)"); do
    while :; do :; done &
    busy+=($!)
  done
  "$@"
  kill "${busy[@]}"
}

numbers() { if [[ $LAB_FULL == 1 ]]; then repeats; else echo 1; fi; }

on_one_switch() {
  local number way frozen counter before packets
  for number in $(numbers); do
    way=in
    if ((number % 2)); then way=out; fi
    fault loss "n$((number % 4 + 1))" $way 1
    matrix "port$number" 'n[1-4]'
    fault heal
    beside_spinners matrix "busy$number" 'n[1-4]'
    if [[ $LAB_FULL == 1 ]]; then matrix "healthy$number" 'n[1-8]'; fi
  done

  # Its card goes on receiving, until the receives run out.
  # Starting a program beside traffic can take as long as the count, so the wait for its first datagrams starts none.
  # shellcheck disable=SC2016
  printf '%s\n' '#!/bin/sh' 'echo $$ >"$1.pid"' 'exec on "$@"' >noting-on
  chmod +x noting-on
  counter=/sys/class/net/n2_0/statistics/rx_packets
  read -r before <$counter
  try frozen rdmatrix run --rsh ./noting-on --out frozen --hosts 'n[1-3]' --probes loss &
  while read -r packets <$counter && ((packets < before + 100)) && kill -0 $!; do :; done
  read -r frozen <n2.pid
  kill -STOP "$frozen"
  sleep 1.5
  kill -CONT "$frozen"
  wait $!

  matrix outage 'n[1-4]' --soak 10s &
  await 60 in_phase outage soak
  sleep 2
  nft add rule bridge lab forward oifname s_n3_0 udp dport 4791 drop
  began=${EPOCHREALTIME/./}
  sleep 3
  nft flush chain bridge lab forward
  echo $(((${EPOCHREALTIME/./} - began) / 1000)) >outage.ms
  wait $!
}

routed() {
  local number leaf spine
  clos 4 2
  for number in $(numbers); do
    leaf=leaf$((number % 4 + 1)) spine=spine$((number / 4 % 2 + 1))
    if ((number % 2)); then fault cable-loss "$leaf" "$spine" 1; else fault cable-loss "$spine" "$leaf" 1; fi
    matrix "cable$number" 'n[1-8]'
    fault heal
  done
}

for part in ${PARTS//,/ }; do "$part"; done
