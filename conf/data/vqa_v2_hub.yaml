# VQA v2, streamed from the Hub. The repo holds the train files but does not declare them.
data:
  source:
    class_path: Hub
    init_args:
      repo: lmms-lab-encoder/VQAv2
      revision: 32665d35052eb4a6d4414851c3c829a72754915a
      data_files:
        train: data/train-*
        validation: data/validation-*
        test: data/test-*
        testdev: data/testdev-*
      columns:
        image_id: image_id
        answers: answers
        type: answer_type
      metric: vqa
