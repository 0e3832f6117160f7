"""Which of the descriptions that a search finds are reported."""
