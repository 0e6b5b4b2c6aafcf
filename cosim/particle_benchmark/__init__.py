"""The MAKF-SR paper's benchmark on the multi-agent particle environments. Needs the `rl` extra."""
