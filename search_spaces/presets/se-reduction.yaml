# Does KD-GSENet's SE reduction ratio matter? Each ratio has its learning rate tuned, and meets the paper's 4.
name: se-reduction
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 1000, val: 500, test: 1000}
test:
  ebn0_db: {grid: [-7, -4, -1, 2]}
parameters:
  model: gsenet
  pixels: 32
  width: 0.25
  extent: 2
  fresh_frames: true              # so that the network levels off, and does not overfit
  epochs: 16
  batch_size: 64
  lr: {values: [3e-3, 6e-3, 1.2e-2]}
  se_reduction: {grid: [2, 4, 8, 16]}
search: {trials: 3, pruner: none}
seeds: {min: 5, max: 20}
baseline: {se_reduction: 4}
sizes:
  paper:
    frames: {train: 600}
    parameters:
      {pixels: 224, width: 1, fresh_frames: false, reflect: true, epochs: 30, batch_size: 32, lr: {min: 1e-4, max: 3e-3, log: true}}
    search: {trials: 20, pruner: median}
