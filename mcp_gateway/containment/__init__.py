"""What keeps a server that nobody vouches for within bounds."""
