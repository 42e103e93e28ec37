# Open-ended: Masuda's model 4, tuned, with whole answers and a product in place of the sum.
model:
  network:
    class_path: SentenceLSTM
    init_args:
      head: whole
      merge: product
      dropout: 0.5
      image_dropout: 0.4
  learning_rate: 0.005
  weight_decay: 0.2
data:
  batch_size: 256
  least_steps: 32
trainer:
  max_epochs: 24
