# Two processes on the CPU, over gloo: for trying a distributed set-up with no GPU.
trainer:
  accelerator: cpu
  strategy: ddp
  devices: 2
