name: fpmc
dim: 100
