"""Planning a case more than once: with rival objectives, in rounds, or for a Pareto library."""
