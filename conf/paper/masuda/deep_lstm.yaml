# A baseline of the thesis's Table 4.2: the VQA organisers' two-layer LSTM. The optimiser and schedule are ours.
model:
  network:
    class_path: DeepLSTM
    init_args:
      answers: 1000
  learning_rate: 0.001
data:
  image_encoder: torchvision/vgg16,crop
  image_scaling: unit
  batch_size: 256
trainer:
  max_epochs: 12
