"""What the commands share: options, the terminal, output files and Ctrl-C."""
