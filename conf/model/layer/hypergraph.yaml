name: hypergraph
hyperedges: sessions # sessions as in the paper, or prefixes as in the authors' code
