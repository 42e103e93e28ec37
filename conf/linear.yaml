# Multiple choice: logistic regression. Only the answer can change its ranking.
model:
  network:
    class_path: Linear
  learning_rate: 0.01
trainer:
  max_epochs: 12
