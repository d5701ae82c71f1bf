name: lightning
channels: [conda-forge]
dependencies:
  - python=3.11
  - numpy
  - pytorch=*=cpu_generic*
  - pytorch-lightning=2.6
