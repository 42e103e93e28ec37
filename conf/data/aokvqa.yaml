# A-OKVQA, streamed from the Hub. Add --data.root FOLDER to read the publisher's files and COCO 2017 instead.
data:
  source:
    class_path: AOKVQA
