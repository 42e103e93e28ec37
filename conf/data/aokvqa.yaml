# A-OKVQA, streamed from the Hub.
data:
  source:
    class_path: AOKVQA
