# Fits a line with each learning rate and number of steps in params.csv, and then reports the best.
#
#   yarnctl run spec.yaml -o results
name: sweep
workdir: .
services:
  fit:
    instances: 2
    tasks: {from: params.csv, retries: 2}
    resources: {memory: 256 MiB, vcores: 1}
    outputs: [model.json]
    script: python3 fit.py --lr "$YARNCTL_PARAM_LR" --steps "$YARNCTL_PARAM_STEPS"
  report:
    after: [fit]
    resources: {memory: 256 MiB, vcores: 1}
    outputs: [best.json]
    script: yarnctl outputs current fit -o models && python3 report.py models
