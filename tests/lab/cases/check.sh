#!/bin/bash
# `check` on hosts of two ports.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
printf '[ports]\nper_host = 2\n' >policy.toml

try healthy on n1 rdmatrix check --policy policy.toml --json
# Outside a host's view all four ports are its own, and those of a rail reach each other.
try joined rdmatrix check --json

fault down n1_1
sleep 1
try dead on n1 rdmatrix check
fault heal

fault memlock n1
try memlock on n1 rdmatrix check
fault heal

rdma link delete n2_1
rm /dev/views/n2/sys/n2_1
try missing on n2 rdmatrix check --policy policy.toml
try missing-by-name on n2 rdmatrix check --devices n2_0,n2_1
