"""The scripts in which spaces do not mark word boundaries."""

from kge.data import load_data

# The contents of a `regex` character class. It includes the scripts' punctuation.
UNSPACED_SCRIPT_CLASS = "".join(
    rf"\p{{{name}}}" for name in load_data("word_boundaries")["unspaced_scripts"]
)
