# VQA-RAD, open-ended radiology questions, streamed from the Hub. Its train and test splits share images.
data:
  source:
    class_path: Hub
    init_args:
      repo: flaviagiammarino/vqa-rad
