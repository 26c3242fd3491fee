"""What leaves slurpfood to run without it."""
