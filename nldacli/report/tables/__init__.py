"""The tables of a report, as text that every medium can show."""
