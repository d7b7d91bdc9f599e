name: hypergraph
