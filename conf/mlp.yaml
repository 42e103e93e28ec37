# Multiple choice: the MLP of Jabri et al. (2016), with a short modern schedule.
model:
  network:
    class_path: MLP
    init_args:
      inputs: A+Q+I
      hidden: 8192
      dropout: 0.125
  learning_rate: 0.003
data:
  batch_size: 256
trainer:
  max_epochs: 12
