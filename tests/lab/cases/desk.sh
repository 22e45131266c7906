#!/bin/bash
# A few hosts with odd settings, and then the same hosts cabled to each other with no switch.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

# From here on, each host shows only the devices of its first two rails.
keep_two_ports() { rm /dev/views/*/sys/*_[23]; }

try one-cpu taskset -c 0 rdmatrix run --rsh on --out one-cpu --hosts a,b,c,d --probes reach,write-bw
keep_two_ports

ip neigh replace "$(address c)" lladdr 02:00:00:00:00:99 dev a_0 nud permanent
matrix neighbour a,b,c,d --probes reach
ip neigh del "$(address c)" dev a_0
try right-mac cat /sys/class/net/c_0/address

echo NCCL_IB_TC=106 >/run/nccl.conf
fault drop-dscp b 26
try class-in-file rdmatrix run --rsh 'env NCCL_CONF_FILE=/run/nccl.conf on' --out class-in-file --hosts a,b,c --probes reach
try class-given env NCCL_IB_TC=106 rdmatrix run --rsh on --out class-given --hosts a,b,c --probes reach --traffic-class 0
fault heal

# The GID moves after b has told its facts, and before any connection is made, which its absence would break.
cat >c-last <<'EOF'
#!/bin/bash
while [[ $1 == c && ! -e /run/cases/gid-has-moved ]]; do sleep 0.2; done
exec on "$@"
EOF
chmod +x c-last
rdmatrix run --rsh ./c-last --start-timeout 2min --out moved-gid --hosts a,b,c --devices '*_0' --probes write-bw >moved-gid.out 2>&1 &
coordinator=$!
await 60 grep -qs 'b: the agent is ready' moved-gid/run.log
fault shift-gid b
sleep 1 # the kernel fills the GID table in the background
: >gid-has-moved
try moved-gid-end wait $coordinator
try slots grep -c 'ffff:c612' /sys/class/infiniband/b_0/ports/1/gids/1
fault heal

# cabled NAME HOSTS CABLE...: a healthy run, and one with the first cable cut.
cabled() {
  cable "${@:3}"
  matrix "$1" "$2"
  fault down "${3%-*}"
  fault down "${3#*-}"
  await 20 grep -q DOWN "/sys/class/infiniband/${3#*-}/ports/1/state"
  matrix "$1-cut" "$2"
}

cabled pair a,b a_0-b_0 a_1-b_1
cabled crossed a,b a_0-b_1 a_1-b_0
cabled triangle a,b,c a_0-b_1 b_0-c_1 c_0-a_1
cabled ring a,b,c,d a_0-b_1 b_0-c_1 c_0-d_1 d_0-a_1

# The links stay up, and nothing crosses.
cable a_0-b_1 b_0-c_1 c_0-d_1 d_0-a_1
ip link set s_a_0 nomaster
matrix ring-silent a,b,c,d
