#!/bin/bash
# The part of benches/lab that runs in the guest.
# shellcheck source=../tests/lab/cases/common.sh
. "$(dirname "$0")/../tests/lab/cases/common.sh"

median() { sort -g | awk '{ all[NR] = $1 } END { print (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'; }
sum() { awk '{ total += $1 } END { print total }'; }
milliseconds() { cut -d' ' -f2 "$1"?.status; }
ratio() { awk "BEGIN { printf \"%.2f\", $1 / $2 }"; }

# The least that a script can do: it starts the server, and tries the client every 0.1 s.
tight() {
  local options="-x 1 -p $PORT -F -n 16 -t 16"
  on "$2" "ib_write_bw -d $2_0 $options" >/dev/null 2>&1 &
  until on "$1" "ib_write_bw -d $1_0 $options 127.0.0.1" 2>/dev/null; do
    kill -0 $! 2>/dev/null || break
    sleep 0.1
  done
  wait $!
}

# round NUMBER [together]: 1 MiB from each host, one after another as an ssh loop does it, or all at once.
round() {
  local host
  for host in {1..8}; do
    PORT=$((18000 + $1 * 10 + host)) tight "n$host" "n$(((host + $1 - 1) % 8 + 1))" &
    [[ ${2:-} == together ]] || wait
  done
  wait
}

# The least that any tool needs to start: a program on each host that opens its device.
open_devices() {
  local host
  for host in {1..8}; do on "n$host" 'exec ibv_devinfo' & done
  wait
}

eight_hosts() {
  local n name ours theirs
  # Once each, so that all programs are in the guest's cache.
  matrix warm 'n[1-8]' --probes write-bw --bytes 1MiB
  try warm-perftest perftest ib_write_bw n1 n2 -n 16 -t 16
  try warm-devices open_devices
  # The machine's speed drifts, so a whole run of ours alternates with each of the scripts' seven rounds.
  for n in {1..7}; do
    matrix "whole$n" 'n[1-8]' --probes write-bw --bytes 1MiB
    try "devices$n" open_devices
    try "tight$n" round "$n"
    try "together$n" round "$n" together
  done
  ours=$(milliseconds whole | median)
  echo "  rdmatrix: $(ratio "$ours" 1000) s, exit statuses $(cut -d' ' -f1 whole?.status | xargs)"
  echo "    from $(milliseconds whole | sort -g | sed -n '1p;$p' | xargs printf '%d to %d') milliseconds"
  for name in start write-bw; do
    echo "    $name: $(sed -n "s/.* $name ends after \([0-9.]*\) s.*/\1/p" whole?/run.log | median) s"
  done
  echo "  ibv_devinfo on all hosts: $(ratio "$(milliseconds devices | median)" 1000) s"
  for name in tight together; do
    theirs=$(milliseconds $name | sum)
    echo "  $name: $(ratio "$theirs" 1000) s for $(cat "$name"?.out | grep -c '^ 65536') pairs, $(ratio "$theirs" "$ours") times as long"
  done
}

# At random addresses, as hosts have it, the emulator translates each program anew every time.
for randomness in 2 0; do
  echo "8 hosts, with kernel.randomize_va_space=$randomness"
  sysctl -qw kernel.randomize_va_space=$randomness
  mkdir "addresses$randomness"
  (cd "addresses$randomness" && eight_hosts)
done

# Single readings spread widely, so a median of few would measure the noise.
for n in {1..41}; do
  matrix "pair$n" n1,n2 --probes write-bw --bytes 64MiB
  awk -F, '$1 == "n1" { print $9 }' "pair$n/cells.csv" >>ours
  # perftest prints 0 when it cannot calibrate its clock.
  perftest ib_write_bw n1 n2 -n 1024 | awk '$1 == 65536 && $4 > 0 { print $4 * 1048576 * 8e-9 }' >>theirs
done
echo "One pair: rdmatrix $(median <ours) Gb/s, ib_write_bw $(median <theirs) Gb/s, ratio $(ratio "$(median <ours)" "$(median <theirs)")"
for name in ours theirs; do echo "  $name: $(wc -l <$name) readings, from $(sort -g $name | sed -n '1p;$p' | xargs printf '%.3f to %.3f')"; done
