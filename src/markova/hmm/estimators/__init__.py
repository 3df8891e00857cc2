"""hmmlearn's estimators, as a thin layer over `markova.HMM` and `markova.fit`. docs/hmmlearn.md lists what differs."""
