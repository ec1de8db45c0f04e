"""Methods that judge a value by its neighbours in `order_by` order."""
