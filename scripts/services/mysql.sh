# shellcheck shell=bash
# shellcheck source=scripts/services/mariadb.sh
. "$ROOT/scripts/services/mariadb.sh"

mysql_need() {
  MYSQL=$(command -v mysqld) && [[ $("$MYSQL" --version) != *MariaDB* ]] && return
  MYSQL=$CACHE/mysql-8.4/bin/mysqld
  (from_conda mysql-8.4 mysqld mysql-server=8.4) && return
  MYSQL=
  mariadb_find || fail "Install MySQL 8 or MariaDB, so that mysqld or mariadbd is on PATH."
}

mysql_serve() {
  [ -n "$MYSQL" ] || mariadb_serve "$@"
  mysql_options "$1"
  "$MYSQL" "${MYSQL_OPTIONS[@]}" --initialize-insecure
  exec "$MYSQL" "${MYSQL_OPTIONS[@]}" --mysqlx=OFF "--init-file=$1/init.sql" --bind-address=127.0.0.1 "--port=$2"
}

mysql_ready() { mariadb_ready "$@"; }
