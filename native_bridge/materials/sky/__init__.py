"""The light of the daytime sky, for the Sky Texture."""
