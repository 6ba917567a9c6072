# shellcheck shell=bash

# Sets ZOOKEEPER_JARS, from an unpacked release in ZOOKEEPER_HOME or from Debian's package.
zookeeper_need() {
  have java || from_conda openjdk-17 java openjdk=17 || debian_packages default-jre-headless || true
  have java || fail "ZooKeeper needs Java. Install a runtime, so that java is on PATH."
  if [ -n "${ZOOKEEPER_HOME-}" ]; then
    ZOOKEEPER_JARS="$ZOOKEEPER_HOME/lib/*"
    return
  fi
  debian_packages libzookeeper-java ||
    fail "Unpack a release from https://zookeeper.apache.org, and set ZOOKEEPER_HOME to its folder."
  local jar
  ZOOKEEPER_JARS=
  for jar in zookeeper zookeeper-jute slf4j-api slf4j-simple metrics-core snappy-java commons-io; do
    ZOOKEEPER_JARS+=$DEBIAN_ROOT/usr/share/java/$jar.jar:/usr/share/java/$jar.jar:
  done
}

zookeeper_serve() {
  # A short tick lets a test ask for a session of 400 ms.
  cat >"$1/zoo.cfg" <<CONFIG
dataDir=$1
clientPortAddress=127.0.0.1
clientPort=$2
tickTime=200
maxSessionTimeout=60000
maxClientCnxns=0
forceSync=no
preAllocSize=1024
admin.enableServer=false
CONFIG
  exec java -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Dzookeeper.jmx.log4j.disable=true \
    -cp "${ZOOKEEPER_JARS%:}" org.apache.zookeeper.server.ZooKeeperServerMain "$1/zoo.cfg"
}

zookeeper_ready() {
  # The container manager is the last part of the server to start.
  grep -q 'Using checkIntervalMs' "$1" && export ONCEFORM_TEST_ZOOKEEPER=127.0.0.1:$2
}
