"""Setting up a broker, and giving each station its own credentials."""
