name: gru4rec
