"""A report as a terminal table, Markdown, CSV, JSON, an HTML page, or plots."""
