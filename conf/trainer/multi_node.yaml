# Two machines with all of their GPUs, under torchrun or SLURM. Set num_nodes to yours.
trainer:
  strategy: ddp
  devices: auto
  num_nodes: 2
