"""Reading YAML as PyYAML does, quickly, within limits, and with positions."""
