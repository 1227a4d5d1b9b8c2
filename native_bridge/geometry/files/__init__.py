"""Linked models: files that go into the cache as pages, and are never in memory as a whole."""
