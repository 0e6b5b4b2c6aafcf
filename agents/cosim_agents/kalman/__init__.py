"""The Kalman agents: one joint filter over vehicles and poles, fed with more or fewer data."""
