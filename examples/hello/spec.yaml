name: hello
services:
  greeter:
    instances: 2
    max_restarts: 1
    resources: {memory: 128 MiB, vcores: 1}
    script: |
      echo "Hello from $YARNCTL_INSTANCE, rank $YARNCTL_RANK of $YARNCTL_SIZE"
