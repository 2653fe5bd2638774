"""Works out which stored names are one ISP or one hosting network, and what to call each."""
