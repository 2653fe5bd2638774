"""Draws the charts and tables that notebooks and reports share."""
