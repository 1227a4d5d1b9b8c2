"""What a frame shows and how it is drawn, as plain data."""
