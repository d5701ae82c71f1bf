name: pytorch
channels: [conda-forge]
dependencies:
  - python=3.11
  - numpy
  - pytorch=*=cpu_generic*
