# A baseline of the thesis's Table 4.2. Mean word vectors stand in for the organisers' skip-thought vectors.
model:
  network:
    class_path: NearestNeighbour
data:
  image_encoder: torchvision/vgg16,crop
  text_encoder: google-news
  image_scaling: unit
