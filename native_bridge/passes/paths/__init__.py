"""Traces the light of the surfaces in view, and takes the noise out of it."""
