# bAbI, from a mirror of its publisher's archive.
data:
  source:
    class_path: Babi
    init_args:
      task: 1
      variant: en-10k
