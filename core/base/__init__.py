"""What every other package needs, and what knows nothing of radiotherapy.

It holds errors, units, limits on input, reading YAML and JSON, safe writing, threads and compiled loops.
"""
