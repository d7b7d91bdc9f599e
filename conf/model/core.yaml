name: core
