"""What the other packages hand to each other: machines, software, findings, results."""
