# shellcheck shell=bash
# The ways to get a program. Each returns non-zero when it can't, so that they chain with `||`.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/onceform

say() { printf '\033[1m==>\033[0m %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# at_least VERSION MINIMUM
at_least() { [ "$(printf '%s\n' "$1" "$2" | sort -V | head -n 1)" = "$2" ]; }

# version_of PROGRAM: the first number that its --version prints; nothing if it is missing.
version_of() { "$@" --version 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)*' | head -n 1 || true; }

# cached FOLDER PROGRAM: puts the cache's FOLDER on PATH, if it holds PROGRAM.
cached() { [ -x "$CACHE/$1/bin/$2" ] && export PATH=$CACHE/$1/bin:$PATH; }

# from_conda FOLDER PROGRAM SPEC...: installs conda-forge's SPECs in the cache's FOLDER, unless
# PROGRAM is there already, and puts it on PATH.
from_conda() {
  local folder=$1 program=$2
  shift 2
  cached "$folder" "$program" && return
  have micromamba || return
  say "Installing $* from conda-forge in $CACHE/$folder"
  if ! micromamba create --yes --quiet --prefix "$CACHE/$folder" --override-channels --channel conda-forge "$@" >&2; then
    rm -rf "${CACHE:?}/$folder"
    return 1
  fi
  cached "$folder" "$program"
}

# from_crates FOLDER PROGRAM ARGUMENT...: the same, by `cargo install ARGUMENT...`.
from_crates() {
  local folder=$1 program=$2
  shift 2
  cached "$folder" "$program" && return
  say "Building $program in $CACHE/$folder. This takes a few minutes, once."
  # Unoptimised, a tool builds several times sooner and is still fast enough.
  CARGO_PROFILE_DEV_DEBUG=false cargo install --locked --debug --root "$CACHE/$folder" "$@" &&
    cached "$folder" "$program"
}

# debian_packages PACKAGE...: installs them as root, or else unpacks them in the cache. Sets
# DEBIAN_ROOT to what goes before their paths: nothing, or that folder. Starts no service.
debian_packages() {
  have apt-get || return
  DEBIAN_ROOT=
  [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" = $# ] && return
  if [ "$(id -u)" = 0 ]; then
    say "Installing Debian's $*"
    apt_install "$@" >&2
  else
    DEBIAN_ROOT=$CACHE/debian-$1
    [ -d "$DEBIAN_ROOT" ] && return
    say "Unpacking Debian's $* in $DEBIAN_ROOT"
    apt_unpack "$DEBIAN_ROOT" "$@" >&2
  fi
}

# from_debian PACKAGE FILE...: debian_packages, and puts each FILE (as usr/bin/wrk) on PATH.
from_debian() {
  local package=$1 file libraries
  shift
  debian_packages "$package" || return
  if [ -z "$DEBIAN_ROOT" ]; then
    for file; do have "${file##*/}" || export PATH=$PATH:/${file%/*}; done
    return
  fi
  libraries=$DEBIAN_ROOT/usr/lib/$(uname -m)-linux-gnu
  libraries=$libraries:$libraries/pulseaudio:$DEBIAN_ROOT/lib/$(uname -m)-linux-gnu
  mkdir -p "$DEBIAN_ROOT/launchers"
  for file; do
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$libraries" "$DEBIAN_ROOT/$file" >"$DEBIAN_ROOT/launchers/${file##*/}"
    chmod +x "$DEBIAN_ROOT/launchers/${file##*/}"
  done
  export PATH=$DEBIAN_ROOT/launchers:$PATH
}

apt_install() (
  # Debian starts a server as it installs it, unless this file forbids that.
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    trap 'rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
  fi
  export DEBIAN_FRONTEND=noninteractive
  apt-get -qq update
  apt-get -qq -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends "$@" >/dev/null
)

# Fetches the packages, and those of their dependencies that the system lacks, without root.
apt_unpack() (
  folder=$1
  shift
  mkdir -p "$CACHE"
  scratch=$(mktemp -d "$CACHE/unpacking.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p "$scratch"/{lists/partial,archives/partial,root}
  apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Debug::NoLocking=1)
  "${apt[@]}" update 2>/dev/null
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@" || exit
  for archive in "$scratch"/archives/*.deb; do dpkg-deb --extract "$archive" "$scratch/root" || exit; done
  mv "$scratch/root" "$folder"
)
