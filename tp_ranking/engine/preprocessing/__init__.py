"""Turn the training data into the matrix that the solver sees."""
