# Every scorer on every input set: `wandb sweep conf/sweep.yaml`, then `wandb agent ID`.
# For other data, add its overlay and root to the command.
program: scripts/fit.py
project: lightning-vqa
method: grid
metric:
  name: val/accuracy
  goal: maximize
parameters:
  model.network:
    values: [Linear, Bilinear, MLP]
  model.network.inputs:
    values: [A, A+Q, A+I, A+Q+I]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - --config=conf/bilinear.yaml
  - ${args}
