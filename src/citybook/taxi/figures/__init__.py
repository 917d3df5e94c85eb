"""The figures of the taxi chapter: the forecast, the typical week, and those that teach."""
