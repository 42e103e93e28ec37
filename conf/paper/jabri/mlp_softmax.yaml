# Jabri et al. (2016), Table 3: an MLP with a softmax over 5,000 answers.
# The paper gives SGD and at most 300 epochs. Values marked "ours" are not published.
model:
  network:
    class_path: Classifier
    init_args:
      hidden: 8192
      dropout: 0.5 # ours
      answers: 5000
  optimizer: sgd
  schedule: constant
  learning_rate: 0.05 # ours
  weight_decay: 1.0e-6 # ours
  patience: 20 # ours
data:
  image_encoder: torchvision/resnet101,crop
  text_encoder: google-news
  image_scaling: unit # ours
  batch_size: 128 # ours
trainer:
  max_epochs: 300
