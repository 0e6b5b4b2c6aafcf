"""Link policies: the part of a cooperating agent that chooses whom to hear."""
