"""Whether a subgroup is real, and how large its effect is."""
