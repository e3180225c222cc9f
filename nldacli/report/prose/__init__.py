"""Sentences made from results: the summary, the method, and the reporting checklist."""
