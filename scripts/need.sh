# shellcheck shell=bash
# Installs what a script needs, or says how to. Sourced.

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif sudo -n true 2>/dev/null; then
    sudo "$@"
  else
    printf 'This needs root. Run the following, and then try again:\n  sudo %s\n' "$*" >&2
    exit 1
  fi
}

# need_packages NAME...: Debian packages.
need_packages() {
  local name missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This needs Debian 12, or a container of it, with: $*" >&2
    exit 1
  fi
  for name; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root sh -c "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ${missing[*]}" >/dev/null
}

need_rust() {
  command -v cc >/dev/null || need_packages gcc libc6-dev
  command -v cargo >/dev/null && return
  echo 'This needs Rust 1.95 or later. Install it from https://rustup.rs, and then try again.' >&2
  exit 1
}
