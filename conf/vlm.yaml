# A vision-language model, tuned with LoRA over its cached image tokens. It writes answers, or scores the data's choices.
model:
  network:
    class_path: VLM
    init_args:
      model: HuggingFaceTB/SmolVLM-500M-Instruct
  learning_rate: 0.0004
data:
  batch_size: 16
  same_photo: 16
trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
