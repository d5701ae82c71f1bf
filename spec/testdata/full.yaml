# Every field, with a value other than its default. Those for distributed training are in gang_test.go.
name: forecast
queue: research
user: etl
node_label: cpu
tags: [nightly, Team-A]
file_systems: ["hdfs://archive"]
access: {exec: false, forward: false}
max_attempts: 2
timeout: 1d12h
start_timeout: 90
staging_dir: hdfs:///tmp/etl
node_hints: false
acls:
  enable: true
  view_users: ["*"]
  view_groups: [analysts]
  modify_users: [ops]
  modify_groups: [admins]
  ui_users: [viewer]
master:
  resources: {memory: 1 GB, vcores: 2}
  commands:
    - cd work
    - python drive.py
  files:
    ./drive.py: src/drive.py
  env: {MODE: drive}
  log_level: debug
  log_config: log4j.properties
  security:
    cert_file: keys/cert.pem
    key_bytes: PEM text
services:
  store:
    resources: {memory: 128, vcores: 1}
    script: ./store
  fit.worker:
    script: |
      source environment/bin/activate
      python fit.py --city "Zürich"
    resources: {memory: 1.5 GiB, vcores: 4, gpus: 1, fpgas: 2}
    instances: 0
    files:
      environment: ../env.tar.gz
      model:
        source: hdfs://archive/model.tar
        type: archive
        visibility: public
        size: 1024
        timestamp: 1700000000000
    env:
      PYTHON: 3.10
    depends: [store]
    outputs: {fits: "s3://results/forecast"}
    hadoop_env: true
    image: python:3.12
    max_restarts: -1
    allow_failures: true
    restart:
      window: 10m
      delay: 0
      max_delay: 1m
      in_place: false
      fatal_exit_codes: [2]
      free_exit_codes: [75]
    stop: {grace: 1.5s, script: ./drain.sh}
    node_label: gpu
    nodes: [node-1]
    racks: [/rack-1]
    relax_locality: true
