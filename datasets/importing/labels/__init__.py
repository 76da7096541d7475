"""From columns of text to classes or measurements."""
