"""Web search sources: a proposer of highlighted terms, and a judge of candidates."""
