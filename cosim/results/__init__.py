"""The result folder: recording runs, working out their metrics, and reading them back."""
