# The layer as the authors' code computes it.
name: star
gate_projection: false
gate_sigmoid: true
attention_projection: false
attention_scaling: false
