"""Every answer that a person gave, in a store beside the table of questions, and the merging of the two."""
