# Trains with Lightning on two ranks, one process in each container.
#
#   conda env create -f environment.yml
#   conda activate lightning
#   yarnctl run spec.yaml
#
# With several GPUs in a container, write "torchrun train.py", which starts a process for each.
name: lightning
framework: pytorch
workdir: .
python: auto
services:
  worker:
    instances: 2
    resources: {memory: 2 GiB, vcores: 1}
    env: {OMP_NUM_THREADS: 1}
    live: {silence: 10m}
    script: python train.py
