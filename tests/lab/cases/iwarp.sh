#!/bin/bash
# Soft-iWARP.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

matrix healthy 'n[1-3]' --probes reach,rping,write-bw,read-bw,send-bw,latency
fault cut n1 n2
matrix cut 'n[1-3]'
