"""Descriptions that are built from an item's statements, and checked against them."""
