"""What an accumulator holds: confusion counts and score sketches, and the settings they obey."""
