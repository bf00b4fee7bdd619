"""Rules that say what went wrong or was wasted. A finding must be true, so a rule that is in doubt says nothing.

Most rules read one turn, as it is assembled. The others compare a turn with earlier ones of its conversation, once it
has been linked. Neither kind sees how the data arrived.
"""
