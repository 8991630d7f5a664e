"""What every remote model shares, whatever its protocol."""
