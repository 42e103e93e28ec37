# Every GPU of this machine. The batch size is shared between them, so the recipe's settings still hold.
trainer:
  strategy: ddp
  devices: auto
