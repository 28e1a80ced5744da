"""What can be measured of a set of vectors: its geometry, nearest neighbours and word similarity."""
