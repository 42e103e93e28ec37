# Masuda (2016), model 0: VGG-16's last convolutional map, joined to every word.
model:
  network:
    class_path: JoinedLSTM
    init_args:
      head: word
      vocabulary: 20000
      embedding: 100
      dropout: 0.5
      hidden: 100
  learning_rate: 0.001
  weight_decay: 0
  schedule: constant
  patience: 5
data:
  image_encoder: torchvision/vgg16,conv
  image_scaling: unit
  batch_size: 3 # The thesis has 32 rows, ten to a question.
trainer:
  max_epochs: 40
