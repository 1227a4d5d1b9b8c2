"""Points and curves, as meshlets with all their levels: see shaders/include/kinds/."""
