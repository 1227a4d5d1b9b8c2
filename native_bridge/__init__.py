"""The renderer proper: arrays in, pixels and counts out. Nothing here imports bpy."""
