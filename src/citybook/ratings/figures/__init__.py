"""The figures of the chapter on missing ratings."""
