"""Finds the words at fault in a blocked change, by running versions between its two sides."""
