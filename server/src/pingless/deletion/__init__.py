"""Deletes devices and expired records, and then takes them out of every file that the study keeps."""
