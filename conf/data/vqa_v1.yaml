# VQA v1, from its publisher. The recipe picks the task: multiple-choice or open-ended.
data:
  source:
    class_path: VQA
    init_args:
      release: 1
