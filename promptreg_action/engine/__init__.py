"""Jobs, the scheduler, the cache, recordings and traces."""
