# KD-GSENet paper: the size and speed of the full-size networks. They see too few frames to learn.
name: gsenet-cost
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 4, val: 2, test: 1}
parameters:
  model: {grid: [gsenet, googlenet, alexnet, mobilenet_v3]}
  pixels: 224
  width: 1
  epochs: 2
seeds: 3
resources: {concurrent: 1}        # so that runs do not slow each other
sizes:
  paper:
    frames: {train: 600, val: 200, test: 200}
