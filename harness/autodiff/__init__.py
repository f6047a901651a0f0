"""A small reverse-mode autodiff in float64, which can also simulate float32's rounding."""
