"""What is particular to older stored formats, applied as they are opened."""
