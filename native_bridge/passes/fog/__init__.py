"""Fog, smoke and water: tracked along each ray in results, and lit in froxels in drafts."""
