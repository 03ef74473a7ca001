# Does the noise shape in training matter? KD-GSENet and Bayes, trained under five shapes and their mix.
name: beta-pairs
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 1000, val: 500, test: 250}
train:
  - beta: {grid: [1, 1.5, 2, 3, 5]}
  - {name: mixed, beta: {values: [1, 1.5, 2, 3, 5]}}
test:
  beta: {grid: [1, 1.5, 2, 3, 5]}
  ebn0_db: {grid: [-7, -4, -1, 2]}
methods:
  kd-gsenet: {model: gsenet}
  bayes: {model: bayes}
parameters:
  pixels: 32
  width: 0.25
  extent: 2
  fresh_frames: true              # so that the network levels off, and does not overfit
  epochs: 16
  batch_size: 64
  lr: {values: [3e-3, 6e-3, 1.2e-2]}
search: {trials: 3, pruner: none, condition: {beta: 2}}
seeds: {min: 5, max: 20}
sizes:
  paper:
    frames: {train: 600}
    parameters:
      {pixels: 224, width: 1, fresh_frames: false, reflect: true, epochs: 30, batch_size: 32, lr: {min: 1e-4, max: 3e-3, log: true}}
    search: {trials: 20, pruner: median}
