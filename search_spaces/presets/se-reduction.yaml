# KD-GSENet's SE reduction ratio, with each ratio's learning rate tuned, against the paper's 4.
name: se-reduction
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 600, val: 200, test: 200}
test:
  ebn0_db: {grid: {min: -7, max: 2, step: 1}}
parameters:
  model: gsenet
  pixels: 48
  width: 0.25
  reflect: true
  epochs: 12
  batch_size: 64
  lr: {min: 1e-3, max: 1e-2, log: true}
  se_reduction: {grid: [2, 4, 8, 16]}
search: {trials: 6, pruner: median}
seeds: 5
baseline: {se_reduction: 4}
sizes:
  paper:
    parameters: {pixels: 224, width: 1, epochs: 30, batch_size: 32, lr: {min: 1e-4, max: 3e-3, log: true}}
    search: {trials: 20}
