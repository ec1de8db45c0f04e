"""What the commands that read runs print, as lines of text."""
