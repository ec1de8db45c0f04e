"""What to expect of a cell. A predictor is one file here, and one line in `registry`."""
