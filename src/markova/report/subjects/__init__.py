"""A file for each subject of `markova.explain`, which writes its steps into an `Explanation`."""
