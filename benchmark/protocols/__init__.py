"""Protocols: each dataset's source, networks, schedule and method settings, as versioned TOML files."""
