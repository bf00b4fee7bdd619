"""What to ask the views in order to list, search and sum up. Nothing here knows of a screen."""
