#!/bin/bash
# The InfiniBand path, from sysfs to the verdict, over the stand-in for libibverbs in ../standin.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
standin=$(dirname "$0")/../standin
export STANDIN_FABRIC=/dev/shm/fabric

put() { mkdir -p "${1%/*}" && echo "$2" >"$1"; }
port() { echo "/run/infiniband/$1/class/mlx5_0/ports/1"; }

# host NAME LID SUBNET: an NDR port whose tenant's partition is first, and that is a limited member of the default one.
host() {
  local function=/run/infiniband/$1/0000:18:00.0 port
  port=$(port "$1")
  put "$port/state" '4: ACTIVE'
  put "$port/link_layer" InfiniBand
  put "$port/rate" '400 Gb/sec (4X NDR)'
  put "$port/lid" "0x$2"
  put "$port/pkeys/0" 0x8013
  put "$port/pkeys/1" 0x7fff
  put "$port/gids/0" "fec0:0:0:$3::$2"
  put "$port/gids/1" "fec0:0:b0$2:$3::$2"
  put "$function/local_cpulist" 0-1
  ln -s ../drivers/mlx5_core "$function/driver"
  ln -s "$function" "${port%/ports/1}/device"
}

# infiniband NAME HOSTS OPTION...: a run, and what the stand-in saw of it. An emulated processor is no NDR link, hence the cap.
infiniband() {
  rm -rf $STANDIN_FABRIC && mkdir $STANDIN_FABRIC && touch $STANDIN_FABRIC/events
  try "$1" rdmatrix run --rsh "$standin/on-infiniband" --out "$1" --max-gbps 0.05 --duration 400ms --hosts "${@:2}"
  sort -u $STANDIN_FABRIC/events >"$1.events"
}

for n in 1 2 3 4; do host "i$n" "1$n" 1; done
host far 21 2
host old 15 1
touch /run/infiniband/old/old-card

infiniband healthy 'i[1-3]'
infiniband probes 'i[1-2]' --probes reach,read-bw,send-bw,latency --service-level 3
infiniband routed i1,far
infiniband mixed i1,old
infiniband limited 'i[1-2]' --probes reach --pkey 0x7fff

put "$(port i4)/true_lid" 0x99
infiniband wrong-lid 'i[1-4]' --probes reach
rm "$(port i4)/true_lid"
put "$(port i4)/true_pkeys/0" 0x8014
infiniband wrong-pkey 'i[1-4]' --probes reach

try misuse "$standin/on-infiniband" i1 "${STANDIN:?}/misuse"
