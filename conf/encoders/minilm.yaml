# A small sentence encoder for text. The image encoder is left as it is.
data:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
