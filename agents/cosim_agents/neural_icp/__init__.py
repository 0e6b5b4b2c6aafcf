"""`neural-icp`: a Bayesian map and fix, and an LSTM that knows how vehicles move."""
