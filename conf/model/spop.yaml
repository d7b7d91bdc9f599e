name: spop
