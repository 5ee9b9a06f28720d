"""The gate: a review of a change goes in, and findings come out."""
