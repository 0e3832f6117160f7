"""The language of descriptions, and the search for those of the highest value."""
