# Workers that may restart for ever, and need a file from HDFS. README.md shows what happens when it loses a block.
name: fail-fast
services:
  scheduler:
    resources: {memory: 128 MiB, vcores: 1}
    script: sleep infinity
  worker:
    instances: 0
    max_restarts: -1
    resources: {memory: 128 MiB, vcores: 1}
    files:
      model.bin: hdfs:///tmp/fail-fast-model.bin
    script: |
      echo "loaded $(wc -c < model.bin) bytes"
      sleep infinity
