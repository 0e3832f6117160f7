"""How strongly, and how surely, two columns depend on each other."""
