"""One module for each kind of incident. `registry` lists them."""
