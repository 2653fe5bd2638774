"""What an operator says about names: networks, parties and tracker lists."""
