#!/bin/bash
# 32 hosts.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

matrix large 'n[1-32]' --start-timeout 2m
