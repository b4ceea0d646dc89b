"""Scores, statistics and the decision. Pure functions: no git, network or terminal."""
