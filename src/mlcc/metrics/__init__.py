"""From checked scores and true labels to numbers."""
