"""The words that need vectors: reading them, finding them in a table, and how many were found."""
