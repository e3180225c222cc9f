"""The default model: a committee of discriminant networks and of a linear, an additive and a product part."""
