name: pop
