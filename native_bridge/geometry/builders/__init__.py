"""How each type of Source becomes Geometry. Only this folder tells the types apart."""
