"""ICP-MAPPO: an LSTM belief that is averaged with those of neighbours, whom an actor chooses."""
