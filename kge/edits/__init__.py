"""Turns proposals into edits: reviewers' decisions, review sheets and export formats."""
