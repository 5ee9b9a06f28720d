"""The chain: a project gives snapshots, two snapshots give a change, and a change gives events."""
