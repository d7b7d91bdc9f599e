name: miasrec
