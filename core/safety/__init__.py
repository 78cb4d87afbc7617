"""The checks that hold whatever a model predicts: hot and cold spots, organs that the protocol omits, hidden limits."""
