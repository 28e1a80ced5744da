"""The user's tables and text files, read and checked. Nothing here imports torch."""
