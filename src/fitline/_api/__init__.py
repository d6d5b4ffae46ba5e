"""One file for each public entry."""
