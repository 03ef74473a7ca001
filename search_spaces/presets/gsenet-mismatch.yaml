# KD-GSENet paper: matched noise of three shapes, and the full matrix of mismatches.
name: gsenet-mismatch
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 600, val: 200, test: 100}
train:
  beta: {grid: [1, 2, 5]}
test:
  beta: {grid: [1, 2, 5]}
  ebn0_db: {grid: [-7, -4, -1, 2]}
methods:                          # each as tuned by gsenet-accuracy
  kd-gsenet: {model: gsenet, lr: 8e-3, extent: 2}
  googlenet: {model: googlenet, lr: 8e-3, extent: 2.5}
  alexnet: {model: alexnet, lr: 2e-3, extent: 2.5}
  bayes: {model: bayes}
parameters:
  pixels: 48
  width: 0.25
  reflect: true
  epochs: 10
  batch_size: 64
seeds: 3
baseline: kd-gsenet
sizes:
  paper:
    frames: {test: 200}
    test: {ebn0_db: {grid: {min: -7, max: 2, step: 1}}}
    parameters: {pixels: 224, width: 1, epochs: 30, batch_size: 32}
    methods:
      kd-gsenet: {lr: {min: 1e-4, max: 3e-3, log: true}}
      googlenet: {lr: {min: 1e-4, max: 3e-3, log: true}}
      alexnet: {lr: {min: 3e-5, max: 1e-3, log: true}}
    search: {trials: 20, pruner: median, condition: {beta: 2}}
    seeds: 5
