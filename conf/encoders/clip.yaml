# CLIP for images and text, with MiniLM beside it. The grid is stored only for a network that attends.
data:
  image_encoder: openai/clip-vit-base-patch32,grid=7
  text_encoder:
    - openai/clip-vit-base-patch32
    - sentence-transformers/all-MiniLM-L6-v2
