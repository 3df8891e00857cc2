"""What comes after a fit: forecasts, residuals, held-out likelihood and the uncertainty of the parameters."""
