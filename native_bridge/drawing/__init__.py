"""Plans and sections at a stated scale, from a Scene."""
