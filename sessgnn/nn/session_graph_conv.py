from sessgnn.nn.item_graph_conv import ItemGraphConv


class SessionGraphConv(ItemGraphConv):
    """The session-view convolution of COTREC and, with ``weight=False``, the line-graph
    convolution of `"Self-Supervised Hypergraph Convolutional Networks for Session-based
    Recommendation" <https://arxiv.org/abs/2012.06852>`_.

    It is :class:`ItemGraphConv` on a graph whose nodes are sessions, as ``ToOverlapGraph`` builds
    it, and it takes the same arguments and shapes.
    """
