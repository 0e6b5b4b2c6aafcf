"""Wire messages, their array forms, and the client that an agent needs."""
