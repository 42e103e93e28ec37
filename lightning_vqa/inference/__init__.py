"""The saved folder, and the model that answers. Nothing here imports Lightning."""
