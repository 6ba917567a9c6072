# shellcheck shell=bash
# Sourced by every script. Each `need_` function leaves its tool on PATH: the one already there, or
# one that it installs. Failing both, it says what to install and ends the script.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=scripts/lib/install.sh
. "$ROOT/scripts/lib/install.sh"

MINIMUM_RUST=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$ROOT/Cargo.toml")
# The oldest that builds cargo-leptos, which is later than the kit needs.
TOOLS_RUST=1.96.0
CARGO_LEPTOS=0.3.11
WASM_TARGET=wasm32-unknown-unknown

rust_is_new_enough() { have cargo && at_least "$(version_of rustc)" "$TOOLS_RUST"; }
rust_has_wasm() { [ -d "$(rustc --print sysroot)/lib/rustlib/$WASM_TARGET" ]; }

# Rust with the wasm32 target. Scripts that build no WASM call it too, so that all share one build.
need_rust() {
  have cc || from_debian build-essential || fail "Rust needs a C compiler to link. Install gcc or clang."
  if rust_is_new_enough; then
    rust_has_wasm && return
    if have rustup && [ ! -d "$CACHE/rust-$TOOLS_RUST" ]; then
      say "Adding the $WASM_TARGET target with rustup"
      rustup target add $WASM_TARGET && return
    fi
  fi
  from_conda rust-$TOOLS_RUST rustc rust=$TOOLS_RUST rust-std-$WASM_TARGET=$TOOLS_RUST ||
    fail "Install Rust $TOOLS_RUST or later from https://rustup.rs, then run: rustup target add $WASM_TARGET"
}

# Puts exactly TOOLS_RUST on PATH, with the source of its standard library.
need_rust_source() {
  local sysroot
  if have rustup && [ ! -d "$CACHE/rust-$TOOLS_RUST-src" ] &&
    rustup toolchain install $TOOLS_RUST --profile minimal --component rust-src --target $WASM_TARGET --no-self-update >&2; then
    sysroot=$(rustup run $TOOLS_RUST rustc --print sysroot)
    export PATH=$sysroot/bin:$PATH RUSTUP_TOOLCHAIN=$TOOLS_RUST
    return
  fi
  from_conda rust-$TOOLS_RUST-src rustc rust=$TOOLS_RUST rust-src=$TOOLS_RUST rust-std-$WASM_TARGET=$TOOLS_RUST ||
    fail "Install rustup from https://rustup.rs, so that this can get Rust $TOOLS_RUST with its source."
}

# Puts the oldest Rust that the kit supports on PATH, in place of the usual one.
need_minimum_rust() {
  local version=$MINIMUM_RUST.0 sysroot
  [[ $(version_of rustc) == "$MINIMUM_RUST".* ]] && return
  if have rustup; then
    rustup toolchain list | grep -q "^$version-" || cached "rust-$version" rustc || {
      say "Installing Rust $version with rustup"
      rustup toolchain install "$version" --profile minimal --no-self-update >&2
    } || true
    sysroot=$(RUSTUP_AUTO_INSTALL=0 rustup run "$version" rustc --print sysroot 2>/dev/null) &&
      export PATH=$sysroot/bin:$PATH RUSTUP_TOOLCHAIN=$version && return
  fi
  from_conda "rust-$version" rustc "rust=$version" || fail "Install Rust $version: rustup toolchain install $version"
}

# cargo-leptos, and the wasm-bindgen that it calls.
need_leptos() {
  need_rust
  at_least "$(version_of cargo-leptos)" $CARGO_LEPTOS ||
    from_crates cargo-leptos-$CARGO_LEPTOS cargo-leptos cargo-leptos@$CARGO_LEPTOS --features no_downloads ||
    fail "Install cargo-leptos: cargo install --locked cargo-leptos@$CARGO_LEPTOS"
  need_wasm_bindgen
}

# It must be the lockfile's version.
need_wasm_bindgen() {
  local bindgen
  bindgen=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p;}' "$ROOT/Cargo.lock")
  [ "$(version_of wasm-bindgen)" = "$bindgen" ] ||
    from_crates "wasm-bindgen-$bindgen" wasm-bindgen "wasm-bindgen-cli@$bindgen" ||
    fail "Install wasm-bindgen: cargo install --locked wasm-bindgen-cli@$bindgen"
}

need_wasm_opt() {
  at_least "$(version_of wasm-opt)" 121 || from_conda binaryen-121 wasm-opt binaryen=121 ||
    fail "Install wasm-opt 121 or later: https://github.com/WebAssembly/binaryen/releases"
}

need_redis() {
  at_least "$(version_of redis-server)" 7.0 || from_conda redis-8.8.0 redis-server redis-server=8.8.0 ||
    from_debian redis-server usr/bin/redis-server usr/bin/redis-cli ||
    fail "Install Redis 7.0 or later, so that redis-server is on PATH."
}

# Exports the paths of the other servers that the Redis store must work on. They stay off PATH.
need_redis_variants() {
  ONCEFORM_TEST_REDIS_7=${ONCEFORM_TEST_REDIS_7:-$(
    if from_conda redis-7.0 redis-server redis-server=7.0; then
      command -v redis-server
    else
      from_debian redis-server usr/bin/redis-server && PATH=$DEBIAN_ROOT/launchers:/usr/bin command -v redis-server
    fi
  )} || fail "Install Redis 7.0, and set ONCEFORM_TEST_REDIS_7 to the path of its redis-server."
  ONCEFORM_TEST_VALKEY=${ONCEFORM_TEST_VALKEY:-$(
    have valkey-server || from_conda valkey valkey-server valkey-server || from_debian valkey-server usr/bin/valkey-server || exit
    command -v valkey-server
  )} || fail "Install Valkey, so that valkey-server is on PATH."
  export ONCEFORM_TEST_REDIS_7 ONCEFORM_TEST_VALKEY
  have openssl || from_debian openssl usr/bin/openssl || fail "Install OpenSSL, so that openssl is on PATH."
}

need_node() {
  { have npm && at_least "$(version_of node)" 20; } || from_conda nodejs-22 node nodejs=22 ||
    fail "Install Node.js 20 or later, with npm: https://nodejs.org"
}

# The browser tests' npm packages, installed again when their lockfile changes.
need_node_modules() {
  need_node
  local installed=$ROOT/end2end/node_modules/.installed-lock.json
  cmp -s "$ROOT/end2end/package-lock.json" "$installed" && return
  say "Installing the browser tests' npm packages"
  (cd "$ROOT/end2end" && npm ci --no-audit --no-fund --loglevel=error >&2 && cp package-lock.json "$installed") ||
    fail "npm ci failed in end2end/."
}

# Sets CHROMIUM to the browser's path, unless it is set.
need_chromium() {
  CHROMIUM=${CHROMIUM:-$(first_on_path chromium chromium-browser google-chrome)}
  [ -n "$CHROMIUM" ] || { from_debian chromium usr/lib/chromium/chromium && CHROMIUM=$(command -v chromium); } ||
    fail "Install Chromium or Chrome, and put it on PATH or set CHROMIUM to its path."
  export CHROMIUM
}

# Sets HEADLESS_SHELL to the path of Chromium's headless shell, unless it is set.
need_headless_shell() {
  HEADLESS_SHELL=${HEADLESS_SHELL:-$(first_on_path chromium-headless-shell chrome-headless-shell)}
  [ -n "$HEADLESS_SHELL" ] || {
    # The shell looks for the files of chromium-common in its own folder, even if the system has them.
    debian_packages chromium-headless-shell chromium-common &&
      from_debian chromium-headless-shell usr/lib/chromium/chromium-headless-shell &&
      HEADLESS_SHELL=$(command -v chromium-headless-shell)
  } || fail "Install Chromium's headless shell, and put it on PATH or set HEADLESS_SHELL to its path."
  export HEADLESS_SHELL
}

# Sets FIREFOX to the browser's path, unless it is set.
need_firefox() {
  FIREFOX=${FIREFOX:-$(first_on_path firefox-esr firefox)}
  [ -n "$FIREFOX" ] || { from_debian firefox-esr usr/lib/firefox-esr/firefox-esr && FIREFOX=$(command -v firefox-esr); } ||
    fail "Install Firefox, and put it on PATH or set FIREFOX to its path."
  export FIREFOX
}

# WebKit's WebDriver server, and the virtual screen that its browser needs.
need_webkit() {
  have "${WEBKIT_DRIVER:-WebKitWebDriver}" && have Xvfb && return
  if debian_packages webkit2gtk-driver xvfb; then
    [ -z "$DEBIAN_ROOT" ] && return
    overlay_launchers WebKitWebDriver Xvfb && return
  fi
  fail "Install WebKitGTK's WebKitWebDriver and Xvfb, and put them on PATH."
}

# overlay_launchers PROGRAM...: puts unpacked programs on PATH that look for their helpers at fixed
# paths. Each runs in a namespace of its own, where the unpacked files appear under /usr.
overlay_launchers() {
  local program mount_and_run
  # shellcheck disable=SC2016 # The launcher's shell expands it.
  mount_and_run='mount -t overlay overlay -o "lowerdir=$0/usr:/usr" /usr && exec "$@"'
  local enter=(unshare --map-root-user --mount sh -c "$mount_and_run" "$DEBIAN_ROOT")
  "${enter[@]}" true || return
  mkdir -p "$DEBIAN_ROOT/launchers"
  for program; do
    printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${enter[@]}" "/usr/bin/$program")" >"$DEBIAN_ROOT/launchers/$program"
    chmod +x "$DEBIAN_ROOT/launchers/$program"
  done
  export PATH=$DEBIAN_ROOT/launchers:$PATH
}

need_wrk() { have wrk || from_debian wrk usr/bin/wrk || fail "Install wrk: https://github.com/wg/wrk"; }

need_shellcheck() {
  have shellcheck || from_conda shellcheck shellcheck shellcheck || from_debian shellcheck usr/bin/shellcheck ||
    fail "Install ShellCheck: https://www.shellcheck.net"
}

first_on_path() {
  local program
  for program; do command -v "$program" && return; done
  return 0
}

# Makes plain `cargo leptos` work in a new shell, where the cache is not on PATH. It changes only
# what the cache had to supply, replaces nothing, and says how to undo each step.
share_tools_with_new_shells() {
  local cargo_bin=${CARGO_HOME:-$HOME/.cargo}/bin program path
  for program in rustc cargo-leptos wasm-bindgen wasm-opt; do
    path=$(command -v $program) || continue
    [[ $path == "$CACHE"/* ]] || continue
    if [ $program = rustc ] && have rustup; then
      override_toolchain "${path%/bin/rustc}"
    elif [ "$cargo_bin/$program" -ef "$path" ]; then
      continue
    elif [ $program != rustc ] && [[ :$PATH: == *:$cargo_bin:* ]] && [ ! -e "$cargo_bin/$program" ]; then
      say "Linking $program into $cargo_bin. To undo: rm $cargo_bin/$program"
      ln -sf "$path" "$cargo_bin/$program"
    else
      say "To run cargo leptos yourself, first: export PATH=${path%/*}:\$PATH"
    fi
  done
}

override_toolchain() {
  # rustup puts a toolchain's lib/ on the library path of all that cargo starts, browsers included.
  # So it gets a folder with the programs alone, which find their libraries unaided.
  local toolchain=$1/rustup program
  mkdir -p "$toolchain/bin" "$toolchain/lib"
  for program in cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt; do
    ln -sf "$1/bin/$program" "$toolchain/bin/"
  done
  say "Telling rustup to use $1 in this folder only. To undo: rustup override unset; rustup toolchain uninstall onceform"
  { rustup toolchain link onceform "$toolchain" && rustup override set onceform --path "$ROOT"; } >/dev/null 2>&1 ||
    say "rustup refused. To run cargo leptos yourself, first: export PATH=$1/bin:\$PATH"
}
