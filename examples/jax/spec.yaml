# Two processes train one network, and average their gradients with a collective.
#
#   python3 -m venv .venv && .venv/bin/pip install -r requirements.txt
#   yarnctl run spec.yaml
name: jax
framework: jax
workdir: .
python: auto
services:
  worker:
    instances: 2
    resources: {memory: 2 GiB, vcores: 1}
    live: {silence: 10m}
    script: python train.py
