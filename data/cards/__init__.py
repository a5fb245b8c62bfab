"""The built-in datasets: one YAML card each, in the form of a spec's dataset entry."""
