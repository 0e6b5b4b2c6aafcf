"""The experiments of the ICP-MAPPO paper's Section V, with its stated numbers beside ours."""
