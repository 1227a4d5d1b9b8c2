"""Points and curves as meshlets with levels of detail: see shaders/include/rounds.glsl."""
