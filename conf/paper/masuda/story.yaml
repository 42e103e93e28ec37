# Masuda (2016), section 3.3: the story-and-question LSTM, on bAbI. Values marked "ours" are not published.
model:
  network:
    class_path: StoryLSTM
    init_args:
      head: word
      embedding: 100
      hidden: 100
      dropout: 0.3
  learning_rate: 0.005 # ours
  weight_decay: 0
data:
  source:
    class_path: Babi
  batch_size: 64 # ours
trainer:
  max_epochs: 20 # ours
