"""What the metrics of several outcomes share. Each outcome lists its own metrics."""
