"""Variants, jobs, the scheduler, the cache, recordings and traces."""
