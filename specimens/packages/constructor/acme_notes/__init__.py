"""Empty, so that importing the package shows nothing."""
