# VQA v2, open-ended, from its publisher.
data:
  source:
    class_path: VQA
    init_args:
      release: 2
