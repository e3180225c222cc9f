"""The results folder: its tables, its lock and its cache of finished runs."""
