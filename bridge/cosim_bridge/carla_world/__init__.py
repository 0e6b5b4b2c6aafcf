"""A live CARLA server as a world."""
