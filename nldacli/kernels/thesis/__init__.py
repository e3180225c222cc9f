"""The kernels that only the thesis's own optimisers need."""
