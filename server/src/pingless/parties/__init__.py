"""What an operator says about domains: corrections to their party, and tracker lists."""
