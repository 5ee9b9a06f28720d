"""What a point is, in a form that shows no file format: its launch, its load and its labels."""
