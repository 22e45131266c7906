#!/bin/bash
#SBATCH --job-name=rdmatrix
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=30
#SBATCH --signal=B:TERM@120
# Tests the allocation's nodes. The job's exit status is the verdict.
#   sbatch --nodelist='gpu[01-16]' --nodes=16 matrix.sbatch [OPTION...]
# Two minutes before the time limit, the run stops and writes its files.
exec rdmatrix run "$@"
