# shellcheck shell=bash

# What MySQL and MariaDB are both started with: small, and never waiting for the disk.
mysql_options() {
  MYSQL_OPTIONS=(--no-defaults "--datadir=$1/data" "--socket=$1/socket" "--pid-file=$1/pid" "--user=$(id -un)"
    --skip-log-bin --performance-schema=OFF --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF
    --max-connections=400 --character-set-server=utf8mb4)
  echo 'CREATE DATABASE IF NOT EXISTS onceform;' >"$1/init.sql"
}

mariadb_find() {
  MARIADB=$(PATH=$PATH:/usr/sbin command -v mariadbd) && return
  debian_packages mariadb-server-core || return
  MARIADB=$DEBIAN_ROOT/usr/sbin/mariadbd
  MARIADB_LIBRARIES=${DEBIAN_ROOT:+$DEBIAN_ROOT/usr/lib/$(uname -m)-linux-gnu}
}

mariadb_need() { mariadb_find || fail "Install MariaDB, so that mariadbd is on PATH."; }

mariadb_serve() {
  [ -z "${MARIADB_LIBRARIES-}" ] || export LD_LIBRARY_PATH=$MARIADB_LIBRARIES
  mysql_options "$1"
  mkdir "$1/data"
  # Without accounts it needs no system tables, and so none of the programs that make them.
  exec "$MARIADB" "${MYSQL_OPTIONS[@]}" "--basedir=${MARIADB%/*/*}" --skip-grant-tables \
    "--init-file=$1/init.sql" --bind-address=127.0.0.1 "--port=$2"
}

mariadb_ready() {
  grep -q 'ready for connections' "$1" &&
    export ONCEFORM_TEST_MYSQL_URL=mysql://root@127.0.0.1:$2/onceform
}
