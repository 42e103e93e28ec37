# VQA-RAD, open-ended radiology questions, streamed from the Hub. Its train and test splits share images.
# Add --data.root FOLDER to read the publisher's files instead.
data:
  source:
    class_path: VQARAD
