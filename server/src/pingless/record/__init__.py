"""What a record is: its fields with their types and labels, which come from schema/, and its names and addresses."""
