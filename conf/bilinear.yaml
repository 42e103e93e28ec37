# Multiple choice: the bilinear model of Jabri et al. (2016), the quickest that uses the image.
model:
  network:
    class_path: Bilinear
  learning_rate: 0.002
trainer:
  max_epochs: 12
