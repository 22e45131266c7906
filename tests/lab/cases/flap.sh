#!/bin/bash
# A link that goes down for a second while bandwidth is being measured, at another port each time.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

for number in $(repeats); do
  host=n$((number % 5 + 1))
  matrix "flap$number" 'n[1-5]' --duration 1500ms &
  await 60 in_phase "flap$number" write-bw
  sleep "0.$((number * 3 % 10))"
  fault down "$host"
  sleep 1
  fault up "$host"
  wait
  fault heal
done
