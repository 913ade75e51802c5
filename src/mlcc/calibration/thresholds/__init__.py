"""Where to cut each label's scores: the goals, the cuts that follow a curve, and those with a guarantee."""
