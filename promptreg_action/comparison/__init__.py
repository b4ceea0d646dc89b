"""Pairs two variants with the cases and the policy that they are judged on, and samples both."""
