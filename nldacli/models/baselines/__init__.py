"""Models to compare with: a constant answer, and scikit-learn's estimators."""
