"""The n-grams of token sequences, counted with one sort of all positions."""

import numpy as np

from kge.transliteration.arrays import END_TOKEN_ID, IntArray, concatenate_ranges


class NGramTrie:
    """Numbers the n-grams by length and then lexicographically. Node 0 is the empty n-gram.

    An n-gram can start and end with the end token, but does not contain it elsewhere.

    Attributes:
        suffix_nodes: By node, the n-gram without its first token.
        counts: By node, the number of occurrences.
        levels: By length, the nodes of that length.
    """

    def __init__(self, tokens: IntArray, order: int) -> None:
        """Index the n-grams of up to `order` tokens. No ID below the highest may be unused."""
        self.vocabulary_size = int(tokens.max()) + 1
        # Without the last end token the text is cyclic, so that every position starts an n-gram.
        cycle = tokens[:-1].astype(np.min_scalar_type(self.vocabulary_size))
        positions = _sort_positions(cycle, order, self.vocabulary_size.bit_length())
        # A row is a position in sorted order, so the occurrences of an n-gram are adjacent rows.
        rows_by_position = np.empty(len(cycle), np.int32)
        rows_by_position[positions] = np.arange(len(cycle), dtype=np.int32)
        next_rows = np.roll(rows_by_position, -1).take(positions)
        last_tokens = cycle.take(positions)
        is_first, is_valid = np.zeros(len(cycle), bool), np.ones(len(cycle), bool)
        is_first[0] = True
        nodes = np.zeros(len(cycle), np.int32)  # By row, for the previous length.
        # Each list has one array per length.
        prefixes, suffixes, end_tokens, counts = ([np.zeros(1, np.int32)] for _ in range(4))
        self.levels = [slice(0, 1)]
        for length in range(1, order + 1):
            is_first[1:] |= last_tokens[1:] != last_tokens[:-1]
            rows = np.flatnonzero(is_first)
            row_counts, is_kept = np.diff(rows, append=len(cycle)), is_valid.take(rows)
            kept_rows = rows[is_kept]
            prefixes.append(nodes.take(kept_rows))
            suffixes.append(nodes.take(next_rows.take(kept_rows)))
            end_tokens.append(last_tokens.take(kept_rows))
            counts.append(row_counts[is_kept].astype(np.int32))
            first_node = self.levels[-1].stop
            self.levels.append(slice(first_node, first_node + len(kept_rows)))
            if length < order:
                nodes = np.cumsum(is_first & is_valid, dtype=np.int32) + (first_node - 1)
                is_valid &= (last_tokens != END_TOKEN_ID) | (length == 1)
                last_tokens = last_tokens.take(next_rows)
        self.suffix_nodes = np.concatenate(suffixes)
        self.counts = np.concatenate(counts)
        # The keys are sorted. The narrowest type makes them faster to search.
        key_type = np.int32 if (len(self.counts) + 1) * self.vocabulary_size < 2**31 else np.int64
        self._keys = np.concatenate(prefixes, dtype=key_type) * self.vocabulary_size
        self._keys += np.concatenate(end_tokens)
        self._keys[0] = -1

    def compute_prefix_nodes(self) -> IntArray:
        """Return, by node, the n-gram without its last token."""
        return np.asarray(self._keys // self.vocabulary_size)

    def get_last_tokens(self, nodes: IntArray) -> IntArray:
        return np.asarray(self._keys.take(nodes) % self.vocabulary_size)

    def find_children(
        self, nodes: IntArray, first_tokens: IntArray, token_counts: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return the concatenated children of `nodes` in a range of tokens, and their counts."""
        min_keys = self._compute_keys(nodes, first_tokens)
        starts = self._keys.searchsorted(min_keys)
        counts = self._keys.searchsorted(min_keys + token_counts.astype(min_keys.dtype)) - starts
        return concatenate_ranges(starts, counts), counts

    def find_ngrams(self, tokens: IntArray) -> list[IntArray]:
        """Return, for each length from 1, the node that starts at each position, or -1."""
        nodes_by_length = [1 + tokens]
        for length in range(1, len(self.levels) - 1):
            positions = np.flatnonzero(nodes_by_length[-1][:-length] >= 0)
            keys = self._compute_keys(nodes_by_length[-1][positions], tokens[positions + length])
            children = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
            nodes = np.full(len(tokens), -1)
            nodes[positions] = np.where(self._keys[children] == keys, children, -1)
            nodes_by_length.append(nodes)
        return nodes_by_length

    def _compute_keys(self, nodes: IntArray, tokens: IntArray) -> IntArray:
        # With different types, NumPy would convert all of `_keys` in every search.
        key_type = self._keys.dtype
        return np.asarray(nodes.astype(key_type) * self.vocabulary_size + tokens, key_type)


def _sort_positions(cycle: IntArray, order: int, token_bits: int) -> IntArray:
    """Return the positions of `cycle`, sorted by the `order` tokens that start at each.

    This is a radix sort whose digit is as many tokens as fit in 64 bits beside an index, because
    NumPy sorts integers several times faster than it computes `argsort`.
    """
    index_bits, positions = len(cycle).bit_length(), None
    tokens_per_pass = (63 - index_bits) // token_bits
    for start in reversed(range(0, order, tokens_per_pass)):
        keys = np.zeros(len(cycle), np.int64)
        for offset in range(start, min(start + tokens_per_pass, order)):
            keys <<= token_bits
            keys |= np.roll(cycle, -offset)
        if positions is not None:
            keys = keys.take(positions)
        keys <<= index_bits
        keys |= np.arange(len(cycle), dtype=np.int32)
        keys.sort()
        keys &= (1 << index_bits) - 1
        positions = keys if positions is None else positions.take(keys)
    return np.asarray(positions)
