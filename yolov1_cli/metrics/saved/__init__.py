"""Saved detections: a module for each format, holding its reader and its writer."""
