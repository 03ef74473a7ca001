# KD-GSENet and Bayes, trained under each noise shape and their mix, and tested under each.
name: beta-pairs
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 600, val: 200, test: 200}
train:
  - beta: {grid: [1, 2, 5]}
  - {name: mixed, beta: {values: [1, 2, 5]}}
test:
  beta: {grid: [1, 2, 5]}
  ebn0_db: {grid: {min: -7, max: 2, step: 1}}
methods:
  kd-gsenet: {model: gsenet}
  bayes: {model: bayes}
parameters:
  pixels: 48
  width: 0.25
  reflect: true
  epochs: 12
  batch_size: 64
  lr: {min: 1e-3, max: 1e-2, log: true}
search: {trials: 6, pruner: median}
seeds: 5
sizes:
  paper:
    parameters: {pixels: 224, width: 1, epochs: 30, batch_size: 32, lr: {min: 1e-4, max: 3e-3, log: true}}
    search: {trials: 20}
