"""From cells to the columns' roles and numbers."""
