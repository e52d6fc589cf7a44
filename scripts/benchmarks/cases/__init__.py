"""What is compared. A case yields rows, and imports nothing heavy: the work happens in workers."""
