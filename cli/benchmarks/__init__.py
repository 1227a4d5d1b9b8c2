"""The scenes, timers and peers of `meshlet-render bench`."""
