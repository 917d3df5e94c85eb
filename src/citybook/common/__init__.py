"""What every part shares: results, validation, distributions and errors. It imports no other."""
