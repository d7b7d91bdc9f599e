name: star
gate_projection: true
gate_sigmoid: true
attention_projection: true
attention_scaling: true
