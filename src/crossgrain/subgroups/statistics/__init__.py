"""What each row adds to a subgroup: class counts, or a score and a weight."""
