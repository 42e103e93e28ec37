# What `reproduce` runs for each table, and the published accuracies: by type, then overall.
data: # The size of the official validation split tells the full set from a sample.
  visual7w: {scored: test, val: 28020, images: 28653}
  vqa_v1: {scored: val, val: 121512, images: 204721}

encoders: # The download in GB, and the cached values for each image.
  google-news: {gb: 3.8}
  torchvision/alexnet,crop: {gb: 0.24, values: 4096}
  torchvision/googlenet,crop: {gb: 0.05, values: 1024}
  torchvision/googlenet,kcnn: {gb: 0.05, values: 246784}
  torchvision/resnet34,crop: {gb: 0.09, values: 512}
  torchvision/resnet50,crop: {gb: 0.1, values: 2048}
  torchvision/resnet101,crop: {gb: 0.18, values: 2048}
  torchvision/vgg16,crop: {gb: 0.55, values: 4096}

tables:
  jabri-1:
    title: "Jabri et al., Table 1: Visual7W Telling"
    types: &question-types [what, where, when, who, why, how]
    rows:
      - &bilinear {name: "Bilinear (A, Q, I)", recipe: jabri/bilinear, data: visual7w, published: [60.4, 72.3, 78.0, 71.6, 63.0, 54.8, 63.6]}
      - {name: MLP (A), recipe: jabri/mlp, data: visual7w, inputs: A, published: [47.3, 58.2, 74.3, 63.6, 57.1, 49.6, 52.9]}
      - &mlp-aq {name: "MLP (A, Q)", recipe: jabri/mlp, data: visual7w, inputs: A+Q, published: [54.9, 60.0, 76.8, 66.0, 64.5, 54.9, 58.5]}
      - &mlp-ai {name: "MLP (A, I)", recipe: jabri/mlp, data: visual7w, inputs: A+I, published: [60.8, 74.9, 81.9, 70.3, 64.4, 51.2, 63.8]}
      - &mlp {name: "MLP (A, Q, I)", recipe: jabri/mlp, data: visual7w, published: [64.5, 75.9, 82.1, 72.9, 68.0, 56.4, 67.1]}

  jabri-2:
    title: "Jabri et al., Table 2: VQA v1 multiple choice"
    types: &answer-types [yes/no, number, other]
    rows:
      - &vqa-mlp {name: "MLP (A, Q, I) on VQA", recipe: jabri/mlp, data: vqa_v1, split: test-standard, published: [80.8, 17.6, 62.0, 65.2]}

  jabri-3:
    title: "Jabri et al., Table 3: a softmax over answers against the binary loss"
    rows:
      - {name: "Linear, softmax", recipe: jabri/linear_softmax, data: visual7w, published: [42.6]}
      - {name: "Linear, binary", recipe: jabri/linear, data: visual7w, published: [44.7]}
      - {<<: *bilinear, name: "Bilinear, binary", published: [63.6]}
      - {name: "MLP, softmax", recipe: jabri/mlp_softmax, data: visual7w, published: [52.2]}
      - {<<: *mlp, name: "MLP, binary", published: [67.1]}
      - {name: "MLP on VQA, softmax", recipe: jabri/mlp_softmax, data: vqa_v1, split: test-dev, published: [61.1]}
      - {<<: *vqa-mlp, name: "MLP on VQA, binary", split: test-dev, published: [64.9]}

  jabri-4:
    title: "Jabri et al., Table 4: the nearest answers in Visual7W"
    rows: []
    neighbours:
      During the daytime.: [During daytime., "Outside, during the daytime.", "Inside, during the daytime.", In the daytime., In the Daytime.]
      On the bus stop bench.: [Bus bench., In front of the bus stop., The bus stop., At the bus stop., The sign on the bus stop.]
      On a tree branch.: [On the tree branch., The tree branch., Tree branch., A tree branch., Tree branches.]

  jabri-5:
    title: "Jabri et al., Table 5: backbones on Visual7W"
    rows:
      - {<<: *bilinear, name: "Bilinear, AlexNet", image_encoder: "torchvision/alexnet,crop", published: [56.3]}
      - {<<: *bilinear, name: "Bilinear, GoogLeNet", image_encoder: "torchvision/googlenet,crop", published: [58.5], note: &narrower "substitute GoogLeNet, 1,024 wide for 1,792"}
      - {<<: *bilinear, name: "Bilinear, ResNet-34", image_encoder: "torchvision/resnet34,crop", published: [60.1]}
      - {<<: *bilinear, name: "Bilinear, ResNet-50", image_encoder: "torchvision/resnet50,crop", published: [62.4]}
      - {<<: *bilinear, name: "Bilinear, ResNet-101", published: [63.6]}
      - {<<: *mlp, name: "MLP, AlexNet", image_encoder: "torchvision/alexnet,crop", published: [63.5]}
      - {<<: *mlp, name: "MLP, GoogLeNet", image_encoder: "torchvision/googlenet,crop", published: [64.2], note: *narrower}
      - {<<: *mlp, name: "MLP, ResNet-34", image_encoder: "torchvision/resnet34,crop", published: [65.9]}
      - {<<: *mlp, name: "MLP, ResNet-50", image_encoder: "torchvision/resnet50,crop", published: [66.3]}
      - {<<: *mlp, name: "MLP, ResNet-101", published: [67.1]}

  jabri-6:
    title: "Jabri et al., Table 6: a bag of words against an LSTM, with no image"
    rows:
      - {<<: *bilinear, name: "Bilinear, bag of words", inputs: A+Q, published: [52.6]}
      - {name: "Bilinear, LSTM last state", recipe: jabri/bilinear_lstm, data: visual7w, published: [54.3]}
      - {name: "Bilinear, LSTM mean state", recipe: jabri/bilinear_lstm, data: visual7w, reader: lstm-mean}
      - {<<: *mlp-aq, name: "MLP, bag of words", published: [58.5]}
      - {name: "MLP, LSTM last state", recipe: jabri/mlp_lstm, data: visual7w, published: [52.9]}
      - {name: "MLP, LSTM mean state", recipe: jabri/mlp_lstm, data: visual7w, reader: lstm-mean}

  jabri-7:
    title: "Jabri et al., Table 7: transfer from VQA to Visual7W"
    types: *question-types
    rows:
      - {<<: *mlp-aq, name: "MLP (A, Q), scratch"}
      - {name: "MLP (A, Q), transfer", data: visual7w, start: &vqa-aq {<<: *vqa-mlp, name: "MLP (A, Q) on VQA", inputs: A+Q}, published: [44.7, 38.9, 32.9, 49.6, 45.0, 27.3, 41.1]}
      - {name: "MLP (A, Q), fine-tuned", recipe: jabri/mlp, data: visual7w, inputs: A+Q, start: *vqa-aq}
      - {<<: *mlp-ai, name: "MLP (A, I), scratch"}
      - {name: "MLP (A, I), transfer", data: visual7w, start: {<<: *vqa-mlp, name: "MLP (A, I) on VQA", inputs: A+I}, published: [28.4, 26.6, 44.1, 37.0, 31.7, 25.2, 29.4]}
      - {<<: *mlp, name: "MLP (A, Q, I), scratch"}
      - {name: "MLP (A, Q, I), transfer", data: visual7w, start: *vqa-mlp, published: [58.7, 61.7, 41.7, 60.2, 53.2, 29.1, 53.8]}
      - {name: "MLP (A, Q, I), fine-tuned", recipe: jabri/mlp, data: visual7w, start: *vqa-mlp, published: [66.4, 77.1, 83.2, 73.9, 70.7, 56.7, 68.5]}

  masuda-4.2:
    title: "Masuda, Table 4.2: VQA v1 open-ended"
    types: *answer-types
    rows:
      - {name: Always yes, recipe: masuda/always_yes, data: vqa_v1, split: test server, published: [70.97, 0.36, 1.21, 29.88]}
      - {name: Prior per question type, recipe: masuda/type_prior, data: vqa_v1, split: test server, published: [71.40, 34.90, 8.96, 37.47]}
      - {name: Nearest neighbour, recipe: masuda/nearest_neighbour, data: vqa_v1, split: test server, published: [71.89, 24.23, 22.10, 42.85], note: substitute question vectors}
      - {name: LSTM and CNN, recipe: masuda/deep_lstm, data: vqa_v1, split: test server, published: [79.01, 35.55, 36.80, 54.06]}
      - {name: Model 1, recipe: masuda/joined, data: vqa_v1, published: [71.82, 23.79, 27.99, 43.87]}
      - {name: Model 2, recipe: masuda/joined_batch_norm, data: vqa_v1, published: [75.62, 31.81, 28.11, 46.36]}
      - {name: Model 3, recipe: masuda/joined_slow, data: vqa_v1, published: [75.02, 28.60, 29.30, 46.32]}
      - {name: Model 4, recipe: masuda/sentence, data: vqa_v1, published: [78.73, 32.82, 35.5, 51.34]}
      - {name: Model 5, recipe: masuda/sentence_batch_norm, data: vqa_v1, published: [78.15, 32.79, 33.91, 50.32]}
