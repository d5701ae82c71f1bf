# Pack an environment that has numpy, then run this spec. With conda:
#
#   conda env create -f environment.yml
#   yarnctl pack python-env -o environment.tar.gz
#
# Or with a virtualenv, if the nodes have the same Python at the same path:
#
#   python3 -m venv .venv && .venv/bin/pip install numpy
#   yarnctl pack .venv -o environment.tar.gz
#
#   yarnctl run spec.yaml
name: python-env
services:
  worker:
    instances: 2
    resources: {memory: 1 GiB, vcores: 1}
    files:
      environment: environment.tar.gz
      estimate.py: estimate.py
    env: {OMP_NUM_THREADS: 1}
    # To keep each instance's result.txt, name a folder of yours:
    # outputs: {result.txt: "hdfs:///user/me/pi"}
    script: |
      source environment/bin/activate
      python estimate.py
