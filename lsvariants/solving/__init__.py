"""check → scale → reduce → conic solver → polish → certify → map back, for any list of pieces."""
