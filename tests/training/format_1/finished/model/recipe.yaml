seed_everything: 0
model:
  network:
    class_path: SentenceLSTM
    init_args:
      inputs: Q
      head: whole
      answers: 3000
      vocabulary: 20000
      beams: 3
      dropout: 0.0
      embedding: 4
      hidden: 4
      merge: product
      batch_norm: false
      image_dropout: 0.4
  optimizer: adamw
  learning_rate: 0.1
  weight_decay: 0.2
  schedule: one-cycle
  patience: null
data:
  source:
    class_path: Table
    init_args:
      columns:
        question: null
        image: null
        answer: null
        answers: null
        choices: null
        id: null
        image_id: null
        group: null
        split: null
        type: null
        story: null
      answer_is: null
      metric: exact
  image_encoder: null
  text_encoder: null
  image_scaling: standard
  batch_size: 16
  train_on_val: 0.0
  skip_bad_images: false
trainer:
  max_epochs: 6
  max_steps: -1
