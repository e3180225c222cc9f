"""Linear models: Fisher's discriminant and logistic regression."""
