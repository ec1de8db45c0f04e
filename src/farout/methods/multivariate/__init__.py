"""Methods that judge a value by the rest of its row."""
