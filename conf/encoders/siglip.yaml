# SigLIP for images and text, with MiniLM beside it. The grid is stored only for a network that attends.
data:
  image_encoder: google/siglip-base-patch16-224,grid=7
  text_encoder:
    - google/siglip-base-patch16-224
    - sentence-transformers/all-MiniLM-L6-v2
