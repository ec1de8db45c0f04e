"""One module for each step, in the order of `farout.pipeline.order`; and `skip`, `loads` and `manifest`."""
