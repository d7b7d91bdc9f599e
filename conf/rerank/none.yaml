# The model ranks alone.
