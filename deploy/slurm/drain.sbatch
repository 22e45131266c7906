#!/bin/bash
#SBATCH --job-name=rdmatrix-drain
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=30
# Tests the allocation's nodes, and drains each bad one with its own reason, which begins with
# "to repair" or "held back".
# Draining takes an operator's rights. Needs jq.
#   sbatch --nodelist='gpu[01-16]' --nodes=16 drain.sbatch [OPTION...]
set -u
out=rdmatrix-$SLURM_JOB_ID
rdmatrix run --out "$out" --timeout 28min "$@"
status=$?

# Only a verdict of fail drains. Nodes that were merely not measured stay as they are.
if ((status == 1)); then
  jq -r '.reasons as $reasons | .bad_hosts[] | "\(.) \($reasons[.])"' "$out/summary.json" |
    while read -r node reason; do
      scontrol update NodeName="$node" State=DRAIN Reason="rdmatrix: $reason"
    done
fi
exit "$status"
