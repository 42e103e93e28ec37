# Open-ended: Masuda's model 4, with whole answers and a product in place of the sum.
model:
  network:
    class_path: SentenceLSTM
    init_args:
      head: whole
      merge: product
      dropout: 0.3
  learning_rate: 0.003
data:
  batch_size: 128
trainer:
  max_epochs: 15
