# Three containers train one network, and share their updates through Deeplearning4j's parameter server over Aeron.
# Each binds its own address and a UDP port that was reserved for it. The nodes need a JDK 17.
#
#   mvn dependency:copy-dependencies -DoutputDirectory=lib
#   yarnctl run spec.yaml
name: deeplearning4j
services:
  worker:
    instances: 3
    gang: true
    ports: {aeron: udp}
    resources: {memory: 2 GiB, vcores: 1}
    files:
      lib: lib
      Train.java: Train.java
    env: {OMP_NUM_THREADS: 1}
    live: {silence: 10m}
    script: |
      own=$YARNCTL_ADDRESS:$YARNCTL_PORT_AERON
      root=${YARNCTL_PEERS_WORKER_AERON%%,*}
      # Aeron's buffers and the unpacked native code stay in the container's folder, where no other copy looks.
      # Deeplearning4j gives Aeron's clients 30 s to answer, and Aeron refuses to start unless its unblock timeout is longer.
      "${JAVA_HOME:+$JAVA_HOME/bin/}java" -Xmx512m -XX:+UseSerialGC --add-opens java.base/sun.nio.ch=ALL-UNNAMED \
        -Daeron.dir=aeron -Daeron.threading.mode=SHARED -Daeron.term.buffer.length=4m -Daeron.publication.unblock.timeout=60s \
        -Dorg.bytedeco.javacpp.cachedir="$PWD/native" -Djava.io.tmpdir="$PWD" \
        -cp 'lib/*' Train.java "$own" "$root" "$YARNCTL_RANK" "$YARNCTL_SIZE"
