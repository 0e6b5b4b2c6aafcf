"""Results as one offline page, and as figures and tables for a paper."""
