name: fpmc
