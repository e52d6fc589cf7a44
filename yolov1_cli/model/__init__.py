"""The network (backbone, neck, head) and its weights file."""
