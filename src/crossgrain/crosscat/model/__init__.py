"""What a fitted CrossCat keeps: the marginals, the pairs and the posterior states."""
