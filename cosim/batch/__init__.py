"""Monte Carlo batches."""
