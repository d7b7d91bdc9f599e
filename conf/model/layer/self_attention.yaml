name: self_attention
