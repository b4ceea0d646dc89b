"""Makes the functions that a suite names return a fixed result, in each copy of a side's source."""
