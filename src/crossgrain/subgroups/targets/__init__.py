"""The kinds of target, one file for each. `base` says what a kind must give."""
