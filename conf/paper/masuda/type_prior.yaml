# A baseline of the thesis's Table 4.2: the most common answer to each type of question.
model:
  network:
    class_path: TypePrior
