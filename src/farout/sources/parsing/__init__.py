"""Give columns of text a type: tell numbers, dates and codes apart, and parse them."""
