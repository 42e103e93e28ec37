# DAQUAR, open-ended questions on indoor photos, from its publisher.
data:
  source:
    class_path: DAQUAR
