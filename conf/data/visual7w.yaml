# Visual7W Telling, from its publisher. The default encoders are the paper's: ResNet-101 and GoogleNews.
data:
  source:
    class_path: Visual7W
