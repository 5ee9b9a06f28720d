"""The one definition of each shape that users write. schemas/ is generated from them."""
