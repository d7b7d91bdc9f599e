name: ggnn
