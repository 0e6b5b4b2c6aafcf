"""A sidelink radio: path loss, interference and semi-persistent scheduling."""
