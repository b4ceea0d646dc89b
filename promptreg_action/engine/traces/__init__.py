"""The record of how each answer came about. Pure: no git, network or terminal."""
