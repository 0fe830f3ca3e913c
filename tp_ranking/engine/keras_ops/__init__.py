"""The structured hinge and Average Precision on Keras tensors."""
