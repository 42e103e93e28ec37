# DINOv2 for images, which has no text tower, and MiniLM for text.
data:
  image_encoder: facebook/dinov2-small,grid=4
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
