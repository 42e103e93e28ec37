# Open-ended, for accuracy: a grounded model on SigLIP and MiniLM that ranks answers by their embeddings.
model:
  network:
    class_path: GroundedAnswerer
    init_args:
      members: 3
      dropout: 0.5
      answer_weights: false
      presence: true
  learning_rate: 0.001
data:
  image_encoder: google/siglip-base-patch16-224,grid=7,int8
  text_encoder:
    - google/siglip-base-patch16-224,int8
    - sentence-transformers/all-MiniLM-L6-v2
  image_scaling: centred
  batch_size: 128
trainer:
  max_epochs: 10
