"""Edits to the changelog, made by splicing bytes, and the git hooks that guard it."""
