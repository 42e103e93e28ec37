# Visual7W's training split, streamed from The Cauldron. Its scores do not compare with published ones.
data:
  source:
    class_path: Cauldron
