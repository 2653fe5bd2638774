"""Checks what a device sent, and turns it into rows."""
