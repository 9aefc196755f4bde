"""What the hub keeps, on SQLite or PostgreSQL. Functions take a connection; the caller owns the transaction."""
