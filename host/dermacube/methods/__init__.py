"""The published methods. They are second opinions, and never change the recommendation."""
