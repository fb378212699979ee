"""Records a Python program line by line, for going back in time.

A recording is a run of chunks of text. Each chunk begins with the whole state, so that old ones can be
dropped, and each line is one record, so that a reader finds the state at any moment by searching backwards.
docs/time-travel.md has the records.
"""
