# Weights start at random.
