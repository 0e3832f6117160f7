"""What a fitted model answers: densities, imputations, samples and surprising cells."""
