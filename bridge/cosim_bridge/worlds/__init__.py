"""Where the vehicles really are."""
