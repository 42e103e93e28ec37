data:
  source:
    class_path: lightning_vqa.sources.Table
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
      image_folder: null
      metric: exact
  root: tiny
  image_encoder: timm/resnet18.a1_in1k,size=64
  text_encoder:
  - train
  image_scaling: standard
  batch_size: 256
  train_on_val: 0.0
  skip_bad_images: false
out: old-audit
predictions: null
repair: false
meaning_encoder: sentence-transformers/all-MiniLM-L6-v2
epochs: 2
seed_everything: 0
