"""The changelog as bytes: its entries, how two versions differ, and its links."""
