# shellcheck shell=bash
# What the cases share. They run inside the guest, and only record; tests/lab/*.rs judge.
set -u
PATH=$(dirname "$RDMATRIX"):$PATH
mkdir -p /run/cases
cd /run/cases || exit
trap 'cp -r /run/cases/. "$OUT"' EXIT

# How often a case that has to be steady is run.
repeats() { if [[ $LAB_FULL == 1 ]]; then seq 10; else seq 2; fi; }

# try NAME COMMAND...: keeps the command's output, and its status and time.
try() {
  local name=$1 began=${EPOCHREALTIME/./}
  shift
  "$@" >"$name.out" 2>&1
  echo "$? $(((${EPOCHREALTIME/./} - began) / 1000))" >"$name.status"
  echo "$name: $(<"$name.status") ms"
}

# matrix NAME HOSTS OPTION...: a run, into the folder NAME.
matrix() { try "$1" rdmatrix run --rsh on --out "$1" --hosts "${@:2}"; }

# await SECONDS COMMAND...: until the command succeeds.
await() {
  local end=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < end)) || return 1
    sleep 0.2
  done
}

agents() { pgrep -f '^[^ ]*(rdmatrix|/fd/3) agent'; }

# A host's agent, known by the device that it sees. Beside traffic, each process takes so long to start
# that with one for each agent, the run could be over before the answer.
agent_of() {
  local pid
  for pid in $(agents); do
    [[ ! -e /proc/$pid/root/sys/class/infiniband/$1_0 ]] || echo "$pid"
  done
}

no_agents() { [[ -z $(agents) ]]; }

# Whether a run that writes its messages to NAME.out has come to a phase.
in_phase() { grep -qs "^$2\.\.\.$" "$1.out"; }

address() { ip -4 -o addr show dev "$1_0" | awk '{sub("/.*", "", $4); print $4}'; }

# Whether something listens on a TCP port, or on one of rdma_cm.
listens() { [[ -n $(ss -Hltn "sport = $1") ]]; }
listens_by_cm() { rdma resource show cm_id | grep -q "LISTEN.*:$1 "; }

# perftest TOOL FROM TO OPTION...: the client's output, in Gb/s.
perftest() {
  local tool=$1 from=$2 to=$3 port=${PORT:-$((18000 + RANDOM % 9000))}
  shift 3
  on "$to" "$tool -d ${to}_0 -x 1 -p $port -F $*" >/dev/null 2>&1 &
  await 60 listens "$port"
  on "$from" "$tool -d ${from}_0 -x 1 -p $port -F $* 127.0.0.1"
  wait $!
}
