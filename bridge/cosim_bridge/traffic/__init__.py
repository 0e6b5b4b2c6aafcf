"""Generated traffic: street plans, routes over them, and drivers who follow the routes."""
