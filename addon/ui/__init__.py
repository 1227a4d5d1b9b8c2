"""What users set and see in Blender: settings, preferences, panels and operators."""
