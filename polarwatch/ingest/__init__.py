"""Files and live feeds in; clean records and their mentions out."""
