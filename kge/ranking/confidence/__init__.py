"""The probability that a candidate is correct: features, boosted trees and their combiner."""
