"""From labelled samples to training batches."""
