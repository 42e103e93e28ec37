# Masuda (2016), model 4: a sentence embedding summed with a projected image.
model:
  network:
    class_path: SentenceLSTM
    init_args:
      head: word
      vocabulary: 20000
      embedding: 100
      dropout: 0.5
      hidden: 256
      merge: sum
  learning_rate: 0.0001
  weight_decay: 0
  schedule: constant
  patience: 5
data:
  image_encoder: torchvision/googlenet,kcnn
  image_scaling: unit
  batch_size: 13 # The thesis has 128 rows, ten to a question.
trainer:
  max_epochs: 40
