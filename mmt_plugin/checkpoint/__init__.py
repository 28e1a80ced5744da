"""What a checkpoint records, and reading and comparing checkpoints."""
