"""Agent processes: one per vehicle, started from one process that has loaded the agent."""
