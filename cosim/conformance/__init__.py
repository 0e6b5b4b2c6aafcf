"""`cosim check-agent`: drives one agent through awkward situations, and names what it got wrong."""
