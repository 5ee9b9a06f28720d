"""srt-slurm's recipes: their variants, what each deploys, and the way back from a launch to a recipe."""
