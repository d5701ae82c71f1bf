name: python-env
channels: [conda-forge]
dependencies:
  - python=3.11
  - numpy
