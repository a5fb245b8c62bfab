"""The only corner of synthgrid that knows Ray."""
