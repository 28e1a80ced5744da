def override(defaults, flags):
    """The `defaults`, in pairs of a flag and its value, with `flags` in place of those that they name."""
    pairs = zip(defaults[::2], defaults[1::2], strict=True)
    return [*(word for pair in pairs if pair[0] not in flags for word in pair), *flags]
