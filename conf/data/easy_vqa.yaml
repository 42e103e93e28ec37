# easy-VQA, the starter set, which installs with the package.
data:
  source:
    class_path: EasyVQA
