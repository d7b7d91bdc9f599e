# Items that share sessions start near each other.
name: cooccurrence
