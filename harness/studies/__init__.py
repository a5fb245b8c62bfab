"""The two methods applied to one real study, with no grid and no Ray."""
