# The equations as printed in the paper.
name: star
gate_projection: true
gate_sigmoid: false
attention_projection: true
attention_scaling: true
