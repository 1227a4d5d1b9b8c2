"""What follows shading: depth of field, and the compositor's passes."""
