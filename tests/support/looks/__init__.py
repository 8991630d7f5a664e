"""Every screen and state of the app, to look at and to compare with its snapshot."""
