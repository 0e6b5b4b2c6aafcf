"""MAKF-SR: successor representations and reward weights, both learned by Kalman filters."""
