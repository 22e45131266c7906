#!/bin/bash
# Networks as sites have them, and their faults. Groups of hosts that do not measure bandwidth run side by side.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

group() { matrix "$@" --probes reach,rping & }

rewire vlan-only a1 a2
rewire ipv6-only b1 b2
rewire bond c1 c2
matrix vlan 'a[1-2]'
matrix ipv6 'b[1-2]'
matrix bond 'c[1-2]'
ip link set s_c2_spare down
await 10 grep -q down /sys/class/net/c2_spare/bonding_slave/mii_status
matrix bond-member 'c[1-2]' --probes reach

rewire vrf v1 v2
on v2 "timeout 12 rping -s -a $(address v2) -p 7300" >/dev/null 2>&1 &
await 20 listens_by_cm 7300
try vrf-stock on v1 "timeout 6 rping -c -a $(address v2) -I $(address v1) -p 7300 -C 1 -v" &
group vrf 'v[1-2]'
try vrf-facts on v1 rdmatrix inventory --json
wait

rewire second-vlan d1 d2 d3
fault vlan-mtu d1 1500
for host in e1 e2 e3; do fault drop-ipv4 $host; done
for host in f1 f2 f3; do fault only-dscp $host 26; done
group untagged 'd[1-3]'
group tagged 'd[1-3]' --network 198.19.100.0/24
group ipv4-dropped 'e[1-3]'
group only-dscp 'f[1-3]'
group with-dscp 'f[1-3]' --traffic-class 106
wait
fault heal

for host in f1 f2 f3; do fault drop-dscp $host 26; done
fault duplicate e1 e2
group dscp-dropped 'f[1-3]' --traffic-class 106
group duplicate 'e[1-3],d3' --network 198.18.0.0/24
wait
fault heal

for host in e1 e2 e3; do fault no-address $host; done
matrix link-local 'e[1-3]' --probes reach

matrix removed 'f[1-3]' --duration 500ms &
await 60 in_phase removed write-bw
# This returns only once the agent has closed the device.
rdma link del f2_0
wait
