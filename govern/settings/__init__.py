"""govern.toml, the presets under it, and the layout that they give."""
