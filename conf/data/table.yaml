# Your own table and photos. Add --data.root FILE_OR_FOLDER.
data:
  source:
    class_path: Table
