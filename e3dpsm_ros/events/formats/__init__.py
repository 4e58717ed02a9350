"""One Source for each kind of recording."""
