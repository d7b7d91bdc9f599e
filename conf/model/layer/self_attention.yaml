name: self_attention
heads: 1
