"""What a record is: its fields, their types and labels, and the rules that the agent holds too."""
