"""What question answering, entity linking and graph completion gain from the terms of a run."""
