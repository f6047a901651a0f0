"""A task file, checked, and the model that it describes."""
