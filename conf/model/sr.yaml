name: sr
