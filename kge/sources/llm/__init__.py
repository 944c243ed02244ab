"""The source that queries a language model on an OpenAI-compatible server."""
