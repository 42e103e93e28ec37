# Jabri et al. (2016), the bilinear model.
# The paper gives SGD, two negatives and at most 300 epochs. Values marked "ours" are not published.
model:
  network:
    class_path: Bilinear
  optimizer: sgd
  schedule: constant
  learning_rate: 0.02 # ours
  weight_decay: 1.0e-6 # ours
  patience: 20 # ours
data:
  image_encoder: torchvision/resnet101,crop
  text_encoder: google-news
  image_scaling: unit # ours
  batch_size: 128 # ours
trainer:
  max_epochs: 300
