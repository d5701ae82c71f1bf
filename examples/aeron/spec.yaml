# Three containers pass UDP messages round a ring with Aeron. Each binds its own address and a port that was
# reserved for it, so any number of copies can share a node. The nodes need a JDK 17 or later.
#
#   mvn dependency:copy-dependencies -DoutputDirectory=lib
#   yarnctl run spec.yaml
name: aeron
services:
  ring:
    instances: 3
    gang: true
    ports: {aeron: udp}
    resources: {memory: 1 GiB, vcores: 1}
    files:
      lib: lib
      Ring.java: Ring.java
    env: {MESSAGES: 1000}
    live: {silence: 2m}
    script: |
      IFS=, read -ra peers <<<"$YARNCTL_PEERS_RING_AERON"
      own=${peers[YARNCTL_RANK]} next=${peers[(YARNCTL_RANK + 1) % YARNCTL_SIZE]}
      "${JAVA_HOME:+$JAVA_HOME/bin/}java" -Xmx128m -XX:+UseSerialGC --add-opens java.base/jdk.internal.misc=ALL-UNNAMED \
        -cp 'lib/*' Ring.java "$own" "$next" "$MESSAGES"
