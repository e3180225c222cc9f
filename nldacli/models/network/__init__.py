"""Networks trained on Fisher's criterion or on squared error."""
