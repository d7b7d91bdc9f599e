name: stamp
