# A baseline of the thesis's Table 4.2: always yes.
model:
  network:
    class_path: AlwaysYes
