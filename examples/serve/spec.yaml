# Three instances of a web service behind one address, updated without a failed request.
#
#   yarnctl submit spec.yaml
#   yarnctl forward serve api:http --port 8080 &
#   curl localhost:8080
#   yarnctl update serve spec.yaml --set services.api.env.MODEL=v2
#   yarnctl stop serve
name: serve
workdir: .
services:
  api:
    instances: 3
    max_restarts: 5
    resources: {memory: 256 MiB, vcores: 1}
    ports: {http: tcp}
    ready: {port: http, http: /}
    env: {MODEL: v1}
    script: exec python3 server.py
