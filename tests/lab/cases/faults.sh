#!/bin/bash
# One fault in each of several groups of hosts. A failing probe mostly waits, so the groups run side
# by side, without bandwidth. With LAB_FULL=1 they take turns, with all three probes.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

group() {
  if [[ $LAB_FULL == 1 ]]; then matrix "$@"; else matrix "$@" --probes reach,rping & fi
}

fault drop a1 a2
for peer in b2 b3 b4; do fault drop b1 $peer; done
fault cut c1 c2
fault drop-cm d1 d2
fault drop-large e1 e2 2000
group drop 'a[1-4]'
group drop-all 'b[1-4]'
group cut 'c[1-4]'
group drop-cm 'd[1-4]'
group drop-large 'e[1-4]'
wait
fault heal

fault switch-mtu a1 1500
fault host-mtu b1 1500
fault down c1
fault no-address d1
fault memlock e1
fault shift-gid f1
group switch-mtu 'a[1-4]'
group host-mtu 'b[1-4]'
group down 'c[1-4]'
group no-address 'd[1-4]'
group memlock 'e[1-4]'
group shift-gid 'f1,f2,a4'
wait
fault heal

fault drop a1 a2
fault drop-cm a3 a4
fault switch-mtu b1 1500
group three 'a[1-4],b1'
# c1 and c2 are new, and so are e1 and e2.
for peer in c2 d1 d2 d3; do fault drop c1 $peer; done
for peer in c1 c2 d2 d3 e1 e2; do fault drop d1 $peer; done
group admission 'c[1-2]' --reference 'd[1-3]' --max-gbps 0.02
group bad-reference 'e[1-2]' --reference 'd[1-3]' --max-gbps 0.02
wait
