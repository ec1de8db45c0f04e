"""The classifier, which turns a cell's features into the probability that the cell is wrong."""
