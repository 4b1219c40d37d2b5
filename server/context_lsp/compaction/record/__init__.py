"""The record: who said and did what, in order, cut down to the room that there is.

Order is what keeps it true: a wrong guess is followed by its correction, and "do #2" by what that
meant. What to cut is decided by structure alone, so it works in any language.

`reading` turns messages into passages, `selection` chooses pieces, and `passages` prints them.
"""
