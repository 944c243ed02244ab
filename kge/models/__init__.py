"""Model download, conversion and inference with CTranslate2."""
