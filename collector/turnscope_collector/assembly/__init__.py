"""A pure function from the steps of one trace to its turns.

The result depends on the set of steps alone, never on how they arrived. Nothing recurses: a chain may be 10,000 deep.
"""
