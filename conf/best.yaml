# Multiple choice, for accuracy: a grounded scorer on SigLIP and MiniLM.
model:
  network:
    class_path: GroundedScorer
    init_args:
      members: 3
      dropout: 0.3
  learning_rate: 0.001
data:
  image_encoder: google/siglip-base-patch16-224,grid=7,int8
  text_encoder:
    - google/siglip-base-patch16-224,int8
    - sentence-transformers/all-MiniLM-L6-v2
  image_scaling: centred
  batch_size: 128
trainer:
  max_epochs: 5
