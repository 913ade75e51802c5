"""The passes over the scores that metrics share: one class for each kind of input.

`rows` has what dense and top-k scores have in common, and `complete` what dense scores share with the sums
of a bounded accumulator.
"""
