"""The scene on the device. Only this package decides what is stale there."""
