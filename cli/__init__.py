"""`meshlet-render`, which is also `blender --command meshlet`. Only `render` needs bpy."""
