#!/bin/bash
# A watch of a routed fabric, which Prometheus scrapes. Each line of `planted` has a fault and the time at which it began.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

plant() {
  "${@:2}"
  echo "$1 $EPOCHREALTIME" >>planted
}

has_lines() { (($(grep -c "\"state\":\"$2\"" "$1/incidents.jsonl") >= $3)); }

alerts() { curl -s 'http://127.0.0.1:9090/api/v1/query' --data-urlencode 'query=ALERTS{alertname="RdmatrixIncident",alertstate="firing"}'; }

count_alerts() { [[ $(alerts | jq '.data.result | length') == "$1" ]]; }

start_prometheus() {
  cat >prometheus.yml <<EOF
global: { scrape_interval: 3s, evaluation_interval: 3s }
rule_files: [$(dirname "$0")/../../../deploy/prometheus/watch-alerts.yml]
scrape_configs: [{ job_name: watch, static_configs: [{ targets: ["127.0.0.1:9469"] }] }]
EOF
  prometheus --config.file prometheus.yml --storage.tsdb.path /run/tsdb --web.listen-address 127.0.0.1:9090 >prometheus.log 2>&1 &
  prometheus=$!
}

faults() {
  local watch
  clos 4 2
  start_prometheus
  rdmatrix watch --rsh on --hosts 'n[1-8]' --out faults --listen 9469 >faults.out 2>&1 &
  watch=$!
  await 90 grep -qs ' watching 8 hosts' faults.out
  cp faults/good-hosts.txt good-before

  plant loss tc -n leaf4 qdisc add dev s_n7_0 root netem loss 5%
  await 150 has_lines faults open 1
  tc -n leaf4 qdisc del dev s_n7_0 root
  plant down ip -n leaf1 link set s_n2_0 down
  sleep 1
  ip -n leaf1 link set s_n2_0 up
  await 60 has_lines faults open 2
  plant cable fault cable-drop leaf3 spine2
  await 60 has_lines faults open 3
  cp faults/bad-hosts.txt bad-during
  await 20 count_alerts 3
  alerts >alerts-during
  ip netns exec leaf3 nft flush chain ip lab forward

  await 200 has_lines faults closed 3
  await 20 count_alerts 0
  alerts >alerts-after
  cp faults/good-hosts.txt good-after
  kill "$watch" "$prometheus"
  wait "$watch"
}

# The time that a process has had a processor for, in ticks, and its memory in KiB.
usage() { awk '{ printf "%s ", $14 + $15 }' "/proc/$1/stat" && awk '/^VmHWM/ { print $2 }' "/proc/$1/status"; }

beside_a_job() {
  local watch
  try healthy rdmatrix watch --rsh on --hosts 'n[1-8]' --out healthy --for 630s --listen 9470 &
  watch=$!
  await 90 grep -qs ' watching 8 hosts' healthy.out
  usage "$(agent_of n4)" >agent-usage
  try job perftest ib_write_bw n1 n8 -D 590 &
  sleep 300
  curl -s http://127.0.0.1:9470/metrics >metrics-beside-job
  usage "$(agent_of n4)" >>agent-usage
  wait "$watch" $!
}

shared() {
  local host watch service=(--server 127.0.0.1 --credentials certs/client-admin.pem --hosts 'n[1-4]') started=()
  rdmatrix certs --out certs --hosts 'n[1-4]' >/dev/null
  rdmatrix serve --credentials certs/coordinator.pem --store store >serve.log 2>&1 &
  started+=($!)
  for host in n1 n2 n3 n4; do
    on "$host" "exec $RDMATRIX agent --server 127.0.0.1 --credentials $PWD/certs/agent-$host.pem" >"$host.log" 2>&1 &
    started+=($!)
  done
  try shared rdmatrix watch "${service[@]}" --out shared --for 45s &
  watch=$!
  await 60 grep -qs ' watching 4 hosts' shared.out
  try run rdmatrix run "${service[@]}" --out run
  wait "$watch"
  kill "${started[@]}"
}

for part in ${PARTS//,/ }; do "$part"; done
