"""Detection of an RDF syntax from a file's name and first bytes."""

import re

from kge.io.outputs import get_format_suffix

# Each syntax is named by its usual suffix.
SYNTAXES_BY_SUFFIX = {
    ".ttl": "ttl",
    ".turtle": "ttl",
    ".n3": "ttl",
    ".trig": "trig",
    ".nt": "nt",
    ".nq": "nq",
    ".rdf": "rdf",
    ".jsonld": "jsonld",
}
_LEADING_COMMENTS = re.compile(r"(?:\s*+#.*)*+\s*+")
_XML_START = re.compile(r"<(?:\?xml|!|[\w.:-]++\s++(?:xml|[\w:]++=))")
_JSON_LD_KEYWORD = re.compile(r'"@(?:context|graph|id)"\s*+:')
_NODE = r"(?:<[^>\s]*+>|_:\S++)"
_OBJECT = rf'(?:{_NODE}|"(?:[^"\\\n]|\\.)*+"(?:@[\w-]++|\^\^{_NODE})?)'
_QUAD = re.compile(rf"^{_NODE}[ \t]*+{_NODE}[ \t]*+{_OBJECT}[ \t]*+{_NODE}[ \t]*+\.", re.MULTILINE)
_TURTLE_START = re.compile(
    rf"@?(?i:prefix\s++[\w.-]*+:|base)\s*+<|{_NODE}\s*+(?:{_NODE}|a)\s*+{_OBJECT}\s*+[.;,](?:\s|$)"
)


def detect_rdf_syntax(input_name: str, head: str) -> str | None:
    """Return a value of `SYNTAXES_BY_SUFFIX`, or None if the text `head` does not start RDF."""
    text = _LEADING_COMMENTS.sub("", head, count=1)
    if _XML_START.match(text):
        return "rdf"
    if text.startswith(("{", "[")) and _JSON_LD_KEYWORD.search(text):
        return "jsonld"
    syntax = SYNTAXES_BY_SUFFIX.get(get_format_suffix(input_name))
    if _QUAD.search(text) and syntax in {None, "nt"}:
        return "nq"
    if _TURTLE_START.match(text) and syntax in {None, "rdf"}:
        return "ttl"
    return syntax
