# shellcheck shell=bash

# Sets POSTGRES_BIN to the folder of the newest server under Debian's layout, below the given root.
postgres_in() {
  local program
  program=$(printf '%s\n' "$1"/usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)
  [ -x "$program" ] && POSTGRES_BIN=${program%/*}
}

postgres_on_path() { have postgres && have initdb && POSTGRES_BIN=$(dirname "$(command -v postgres)"); }
postgres_from_conda() { (from_conda postgresql-17 postgres postgresql=17) && POSTGRES_BIN=$CACHE/postgresql-17/bin; }

postgres_from_debian() {
  debian_packages postgresql && postgres_in "$DEBIAN_ROOT" &&
    POSTGRES_LIBRARIES=${DEBIAN_ROOT:+$DEBIAN_ROOT/usr/lib/$(uname -m)-linux-gnu}
}

postgres_need() {
  if postgres_on_path || postgres_in ""; then return; fi
  # Root's server runs as another user, who usually can't read root's cache.
  if [ "$(id -u)" = 0 ]; then
    postgres_from_debian || postgres_from_conda
  else
    postgres_from_conda || postgres_from_debian
  fi || fail "Install PostgreSQL, so that postgres and initdb are on PATH."
}

postgres_serve() {
  local as=(env)
  [ -z "${POSTGRES_LIBRARIES-}" ] || export LD_LIBRARY_PATH=$POSTGRES_LIBRARIES
  if [ "$(id -u)" = 0 ]; then
    chown nobody "$1"
    as=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
  fi
  "${as[@]}" "$POSTGRES_BIN/initdb" --pgdata "$1/data" --username onceform --auth trust \
    --encoding UTF8 --no-locale --no-sync
  exec "${as[@]}" "$POSTGRES_BIN/postgres" -D "$1/data" -h 127.0.0.1 -p "$2" -k '' \
    -c fsync=off -c max_connections=400
}

postgres_ready() {
  grep -q 'ready to accept connections' "$1" &&
    export ONCEFORM_TEST_POSTGRES_URL=postgres://onceform@127.0.0.1:$2/postgres
}
