# Any Hub data set, streamed. Add --data.source.repo OWNER/NAME.
data:
  source:
    class_path: Hub
