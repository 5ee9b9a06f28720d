"""What any part may need: errors, limits, files, hashes, the cache and wording."""
