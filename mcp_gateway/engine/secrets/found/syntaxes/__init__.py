"""One module for each family of syntaxes. Each has `candidates(source)`, and a row in `cues`."""
