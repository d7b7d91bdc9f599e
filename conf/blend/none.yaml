# The network ranks alone.
