"""What makes two rows one case, and finding that out for a table."""
