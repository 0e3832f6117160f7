"""The Markov chains over views and row clusters."""
