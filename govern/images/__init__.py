"""Container images: references, tag families, registries, and the upstream history that builds come from."""
