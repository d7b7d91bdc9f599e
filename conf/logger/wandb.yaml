name: wandb
project: sessgnn
entity: null
offline: false
