"""From masters, recipes and scripts to points."""
