"""The side that estimates: filters, networks and link policies."""
