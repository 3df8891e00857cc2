"""Models and fits as people read them: text, plots and worked steps."""
