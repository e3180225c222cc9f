"""The ways to evaluate a model's formula on many altered rows."""
