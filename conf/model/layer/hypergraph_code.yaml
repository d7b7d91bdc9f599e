# DHCN's layer on a hyperedge for every prefix, as in the authors' code.
name: hypergraph
hyperedges: prefixes
