"""Ways to reach a model. Making one is cheap: nothing is loaded until a call must be made."""
