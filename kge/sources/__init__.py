"""The built-in sources, their plug-in interface, and the runner that caches and retries calls."""
