"""One conversation, read from the views into entries that can be shown in order. Nothing here knows of a screen."""
