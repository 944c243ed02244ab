"""The run configuration: its schema, and loading it from presets and files."""
